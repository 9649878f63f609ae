package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark._
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.{ShuffledRowRDD, SparkPlan}
import org.apache.spark.sql.execution.joins._
import org.apache.spark.sql.types.DataType

/** Rows that a native plan gives. Another such RDD reads them by taking that plan into its own. */
abstract class PhoticRDD(
    context: SparkContext,
    dependencies: Seq[Dependency[_]],
    val types: Seq[DataType]
) extends RDD[InternalRow](context, dependencies) {

  /** Adds the steps that give the rows of `split`. */
  def describe(split: Partition, task: NativeTask): Unit

  final override def compute(split: Partition, context: TaskContext): Iterator[InternalRow] =
    plan(split, context).rows(types.size)

  /** These rows, after more `steps` that give columns of the `result` types. */
  def andThen(steps: Seq[Step], result: Seq[DataType]): PhoticRDD =
    new OperatorRDD(Seq(this), partitions.indices.map(at => Seq(0 -> at)), steps, result)

  /** The first `width` columns as blocks, which `src/wire/blocks.rs` describes. */
  def blocks(width: Int, partitioning: JValue): RDD[Array[Byte]] =
    new BlocksRDD(
      this,
      obj("blocks" -> obj("width" -> width, "partitioning" -> partitioning))
    )

  private[photic] def plan(split: Partition, context: TaskContext): NativeTask = {
    val task = new NativeTask(Some(context))
    describe(split, task)
    task
  }
}

private[photic] object PhoticRDD {
  def of(node: SparkPlan): PhoticRDD = node.execute() match {
    case native: PhoticRDD => native
    case rows => new RowsRDD(rows, node.output.map(_.dataType))
  }
}

/** An RDD with a partition for each of its one parent's. */
private[photic] abstract class MappedRDD(parent: RDD[_], types: Seq[DataType])
    extends PhoticRDD(parent.context, Seq(new OneToOneDependency(parent)), types) {
  override protected def getPartitions: Array[Partition] = parent.partitions
}

/** The rows of one of Spark's own operators. */
private final class RowsRDD(rows: RDD[InternalRow], types: Seq[DataType])
    extends MappedRDD(rows, types) {
  override def describe(split: Partition, task: NativeTask): Unit =
    task.addRows(rows.iterator(split, task.context.get), types, hasEffects = true)
}

/** The blocks of a shuffle. To Spark, each is a row of no columns and many bytes. */
private final class ShuffledRDD(blocks: ShuffledRowRDD, types: Seq[DataType])
    extends MappedRDD(blocks, types) {
  override def describe(split: Partition, task: NativeTask): Unit = {
    def rows = blocks.iterator(split, task.context.get).map(_.asInstanceOf[UnsafeRow])
    // The reader keeps each at the start of its buffer.
    task.addBlocks(rows.map(_.getBaseObject.asInstanceOf[Array[Byte]]), types)
  }
}

/** One partition with all the rows of a broadcast, whether Photic or Spark has made it. */
private final class BroadcastRDD(
    context: SparkContext,
    broadcast: Broadcast[Any],
    types: Seq[DataType]
) extends PhoticRDD(context, Nil, types) {
  override protected def getPartitions: Array[Partition] = Array(OperatorPartition(0, Nil))

  override def describe(split: Partition, task: NativeTask): Unit = broadcast.value match {
    case blocks: Array[Array[Byte]] => task.addBlocks(blocks.iterator, types)
    case rows: Array[InternalRow] => task.addRows(rows.iterator, types)
    case relation =>
      task.addRows(rows(relation.asInstanceOf[HashedRelation].asReadOnlyCopy()), types)
  }

  private def rows(relation: HashedRelation): Iterator[InternalRow] = relation match {
    case EmptyHashedRelation => Iterator.empty
    case _: LongHashedRelation => relation.keys().flatMap(relation.get)
    case _ => relation.valuesWithKeyIndex().map(_.getValue)
  }
}

private final case class OperatorPartition(index: Int, inputs: Seq[(Int, Partition)])
    extends Partition

/** Steps over other RDDs.
  *
  * @param inputs
  *   For each partition, the parents and their partitions that the steps read.
  */
private final class OperatorRDD(
    parents: Seq[PhoticRDD],
    @transient private val inputs: Seq[Seq[(Int, Int)]],
    steps: Seq[Step],
    types: Seq[DataType]
) extends PhoticRDD(
      parents.head.context,
      OperatorRDD.dependencies(parents, inputs.toIndexedSeq),
      types
    ) {

  override protected def getPartitions: Array[Partition] = inputs.zipWithIndex.map {
    case (own, index) =>
      OperatorPartition(
        index,
        own.map { case (parent, at) => parent -> parents(parent).partitions(at) }
      )
  }.toArray

  override def describe(split: Partition, task: NativeTask): Unit = {
    val own = split.asInstanceOf[OperatorPartition].inputs
    own.foreach { case (parent, partition) => parents(parent).describe(partition, task) }
    steps.foreach(task.add(_, split.index))
  }
}

private object OperatorRDD {
  private final class Reads(
      parent: PhoticRDD,
      index: Int,
      @transient private val inputs: IndexedSeq[Seq[(Int, Int)]]
  ) extends NarrowDependency(parent) {
    override def getParents(partition: Int): Seq[Int] =
      inputs(partition).collect { case (`index`, at) => at }
  }

  def dependencies(
      parents: Seq[PhoticRDD],
      inputs: IndexedSeq[Seq[(Int, Int)]]
  ): Seq[Dependency[_]] =
    parents.zipWithIndex.map { case (parent, index) => new Reads(parent, index, inputs) }
}

private final class BlocksRDD(parent: PhoticRDD, output: JValue) extends RDD[Array[Byte]](parent) {
  override protected def getPartitions: Array[Partition] = parent.partitions

  override def compute(split: Partition, context: TaskContext): Iterator[Array[Byte]] =
    parent.plan(split, context).run(output)
}

package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.{PartitionIdPassthrough, RangePartitioner, ShuffleDependency, SparkContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.LazilyGeneratedOrdering
import org.apache.spark.sql.catalyst.plans.physical._
import org.apache.spark.sql.execution.{ShuffledRowRDD, UnsafeRowSerializer}
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec
import org.apache.spark.sql.execution.metric._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.unsafe.Platform

/** Shuffles blocks of columns on Spark's own machinery, with each row in the partition that Spark
  * would give it. So any shuffle manager serves, and a join may read one shuffle of each engine's.
  */
private[photic] object Shuffle {
  type Dependency = ShuffleDependency[Int, InternalRow, InternalRow]

  val DataSize = "dataSize"

  /** The columns by which a row's partition is found. */
  def keys(partitioning: Partitioning): Seq[Expression] = partitioning match {
    case _ if partitioning.numPartitions == 1 => Nil
    case hash: HashPartitioning => Seq(Murmur3Hash(hash.expressions, 42))
    case range: RangePartitioning =>
      check(!range.ordering.exists(it => Types.isNested(it.dataType)), "a sort key is nested")
      range.ordering.map(_.child)
    case _: RoundRobinPartitioning => unsupported("a retried task must deal its rows out as before")
    case other => unsupported(s"Photic has no ${other.getClass.getSimpleName}")
  }

  /** A shuffle of `rows`, whose columns are `input`. */
  def write(
      rows: PhoticRDD,
      input: Seq[Attribute],
      partitioning: Partitioning,
      metrics: Map[String, SQLMetric]
  ): Dependency = {
    def project(columns: Seq[Expression], counters: Map[String, SQLMetric] = Map.empty) =
      rows.andThen(
        Seq(Step.project(columns, input).copy(metrics = counters)),
        columns.map(_.dataType)
      )
    val (count, rule) = partitioning match {
      case _ if partitioning.numPartitions == 1 => (1, "single": JValue)
      case range: RangePartitioning => ranges(project(keys(range)), range)
      case _ => (partitioning.numPartitions, obj("hash" -> partitioning.numPartitions))
    }
    val keyed = project(input ++ keys(partitioning), metrics - Step.Rows)
    dependency(keyed.blocks(input.size, rule), count, metrics)
  }

  /** All of `rows` in one partition. */
  def gather(rows: PhoticRDD): PhoticRDD = {
    val metrics = this.metrics(rows.context)
    val shuffle = dependency(rows.blocks(rows.types.size, "single"), 1, metrics)
    new ShuffledRDD(new ShuffledRowRDD(shuffle, metrics), rows.types)
  }

  def metrics(context: SparkContext): Map[String, SQLMetric] =
    Step.metrics(context, holdsRows = false) ++
      SQLShuffleReadMetricsReporter.createShuffleReadMetrics(context) ++
      SQLShuffleWriteMetricsReporter.createShuffleWriteMetrics(context) +
      (DataSize -> SQLMetrics.createSizeMetric(context, "data size"))

  /** The bytes that a block's rows would take in Spark's own form, by which it chooses joins. */
  def sizeAsRows(block: Array[Byte]): Long =
    Platform.getLong(block, RowBuffer.offset(RowBuffer.HeaderBytes + 8))

  private def dependency(
      blocks: RDD[Array[Byte]],
      count: Int,
      metrics: Map[String, SQLMetric]
  ): Dependency = {
    val (rows, size) = (metrics(Step.Rows), metrics(DataSize))
    val records = blocks.map[Product2[Int, InternalRow]] { block =>
      rows += RowBuffer.rowCount(block).toLong
      size += sizeAsRows(block)
      val record = new UnsafeRow(0)
      record.pointTo(block, block.length)
      (Platform.getLong(block, RowBuffer.offset(RowBuffer.HeaderBytes)).toInt, record)
    }
    // Every argument is given, since Spark's versions differ in the constructor that has defaults.
    new ShuffleDependency[Int, InternalRow, InternalRow](
      records,
      new PartitionIdPassthrough(count),
      new UnsafeRowSerializer(0),
      None,
      None,
      false,
      ShuffleExchangeExec.createShuffleWriteProcessor(metrics)
    )
  }

  /** Samples `keys` for the bounds of about equal ranges. Returns how many there are, and the rule.
    */
  private def ranges(keys: PhoticRDD, partitioning: RangePartitioning): (Int, JValue) = {
    val ordering: Ordering[InternalRow] = new LazilyGeneratedOrdering(
      partitioning.ordering.zipWithIndex.map { case (order, at) =>
        SortOrder(
          BoundReference(at, order.dataType, nullable = true),
          order.direction,
          order.nullOrdering,
          Nil
        )
      }
    )
    val sample = SQLConf.get.rangeExchangeSampleSizePerPartition
    val sparks = new RangePartitioner(
      partitioning.numPartitions,
      keys.map(key => (key.copy(), null)),
      true,
      sample
    )(
      ordering,
      scala.reflect.classTag[InternalRow]
    )
    // Spark has no other way to ask for them.
    val field = classOf[RangePartitioner[_, _]].getDeclaredField("rangeBounds")
    field.setAccessible(true)
    val bounds =
      RowBuffer.base64(field.get(sparks).asInstanceOf[Array[InternalRow]].toSeq, keys.types)
    val rule = obj("bounds" -> bounds, "order" -> partitioning.ordering.map(Step.direction))
    (sparks.numPartitions, obj("range" -> rule))
  }
}

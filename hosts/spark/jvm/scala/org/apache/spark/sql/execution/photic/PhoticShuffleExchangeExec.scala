package org.apache.spark.sql.execution.photic

import scala.concurrent.Future

import org.apache.spark.MapOutputStatistics
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.plans.logical.Statistics
import org.apache.spark.sql.execution.{ShufflePartitionSpec, ShuffledRowRDD, SparkPlan}
import org.apache.spark.sql.execution.exchange.{
  ShuffleExchangeExec,
  ShuffleExchangeLike,
  ShuffleOrigin
}
import org.apache.spark.sql.execution.metric.SQLMetric

/** A shuffle of blocks. Adaptive execution coalesces, splits and reads it as it does Spark's own.
  */
final case class PhoticShuffleExchangeExec(original: ShuffleExchangeExec, child: SparkPlan)
    extends ShuffleExchangeLike
    with PhoticNode {
  override def nodeName: String = "PhoticExchange"

  override lazy val metrics: Map[String, SQLMetric] = Shuffle.metrics(sparkContext)

  @transient private lazy val dependency =
    Shuffle.write(PhoticRDD.of(child), child.output, original.outputPartitioning, metrics)

  @transient private lazy val rows = read(new ShuffledRowRDD(dependency, metrics))

  @transient override lazy val mapOutputStatisticsFuture: Future[MapOutputStatistics] =
    if (numMappers == 0) Future.successful(null) else sparkContext.submitMapStage(dependency)

  override def numMappers: Int = dependency.rdd.getNumPartitions
  override def numPartitions: Int = dependency.partitioner.numPartitions
  override def shuffleId: Int = dependency.shuffleId
  override def shuffleOrigin: ShuffleOrigin = original.shuffleOrigin
  override def advisoryPartitionSize: Option[Long] = original.advisoryPartitionSize

  override def runtimeStatistics: Statistics =
    Statistics(metrics(Shuffle.DataSize).value, Some(metrics(Step.Rows).value))

  override def getShuffleRDD(partitions: Array[ShufflePartitionSpec]): RDD[InternalRow] =
    read(new ShuffledRowRDD(dependency, metrics, partitions))

  override protected def doExecute(): RDD[InternalRow] = rows

  private def read(blocks: ShuffledRowRDD) = new ShuffledRDD(blocks, output.map(_.dataType))

  override protected def withNewChildInternal(child: SparkPlan): SparkPlan = copy(child = child)
}

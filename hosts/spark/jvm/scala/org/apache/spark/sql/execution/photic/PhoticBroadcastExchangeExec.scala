package org.apache.spark.sql.execution.photic

import java.util.concurrent.{ExecutionException, Future => JavaFuture, TimeUnit, TimeoutException}

import scala.concurrent.{Future, Promise}

import org.json4s.JString

import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.plans.logical.Statistics
import org.apache.spark.sql.errors.QueryExecutionErrors
import org.apache.spark.sql.execution.{SQLExecution, SparkPlan}
import org.apache.spark.sql.execution.exchange.{BroadcastExchangeExec, BroadcastExchangeLike}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.util.LazyTry

/** A broadcast of blocks, from which each task of a join builds its own table.
  *
  * Adaptive execution runs it before it is known who will read it. If that turns out to be one of
  * Spark's joins, or dynamic partition pruning, the driver makes Spark's relation from the blocks.
  */
final case class PhoticBroadcastExchangeExec(original: BroadcastExchangeExec, child: SparkPlan)
    extends BroadcastExchangeLike
    with PhoticNode {
  override def nodeName: String = "PhoticBroadcastExchange"

  override lazy val metrics: Map[String, SQLMetric] = Map(
    Step.Rows -> SQLMetrics.createMetric(sparkContext, "number of output rows"),
    Shuffle.DataSize -> SQLMetrics.createSizeMetric(sparkContext, "data size")
  )

  @transient private lazy val promise = Promise[Broadcast[Any]]()

  override protected def completionFuture: Future[Broadcast[Any]] = promise.future

  @transient override lazy val relationFuture: JavaFuture[Broadcast[Any]] =
    SQLExecution.withThreadLocalCaptured(session, BroadcastExchangeExec.executionContext) {
      try promise.success(collectAndBroadcast()).future.value.get.get
      catch {
        case thrown: Throwable =>
          promise.tryFailure(thrown)
          throw thrown
      }
    }

  private def collectAndBroadcast(): Broadcast[Any] = {
    // By this tag, Spark cancels the job when the query ends.
    sparkContext.addJobTag(jobTag)
    sparkContext.setInterruptOnCancel(true)
    val blocks = PhoticRDD.of(child).blocks(output.size, JString("single")).collect()
    val size = blocks.map(Shuffle.sizeAsRows).sum
    if (size >= conf.maxBroadcastTableSizeInBytes)
      throw QueryExecutionErrors.cannotBroadcastTableOverMaxTableBytesError(
        conf.maxBroadcastTableSizeInBytes,
        size
      )
    metrics(Step.Rows) += blocks.map(RowBuffer.rowCount(_).toLong).sum
    metrics(Shuffle.DataSize) += size
    val execution = sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY)
    SQLMetrics.postDriverMetricUpdates(sparkContext, execution, metrics.values.toSeq)
    sparkContext.broadcast[Any](blocks)
  }

  private def blocks: Broadcast[Any] =
    try relationFuture.get(conf.broadcastTimeout, TimeUnit.SECONDS)
    catch {
      case failed: ExecutionException => throw failed.getCause
      case late: TimeoutException =>
        sparkContext.cancelJobsWithTag(jobTag)
        relationFuture.cancel(true)
        throw QueryExecutionErrors.executeBroadcastTimeoutError(conf.broadcastTimeout, Some(late))
    }

  /** It waits under a lock of its own, since the thread that it waits for needs this node's. */
  @transient private lazy val sparksRelation = LazyTry(relationOfBlocks())

  private def relationOfBlocks(): Broadcast[Any] = {
    val task = new NativeTask(None)
    task.addBlocks(blocks.value.asInstanceOf[Array[Array[Byte]]].iterator, output.map(_.dataType))
    val rows = task.rows(output.size).map(_.copy()).toArray
    sparkContext.broadcast(original.mode.transform(rows))
  }

  override def runtimeStatistics: Statistics =
    Statistics(metrics(Shuffle.DataSize).value, Some(metrics(Step.Rows).value))

  override protected def doPrepare(): Unit = { val _ = relationFuture }

  override protected def doExecute(): RDD[InternalRow] =
    new BroadcastRDD(sparkContext, blocks, output.map(_.dataType))

  override protected[sql] def doExecuteBroadcast[T](): Broadcast[T] =
    sparksRelation.get.asInstanceOf[Broadcast[T]]

  override protected def withNewChildInternal(child: SparkPlan): SparkPlan = copy(child = child)
}

private[photic] object PhoticBroadcastExchangeExec {

  /** The rows of `node`, which is the broadcast side of a join. */
  def read(node: SparkPlan): PhoticRDD = PhoticNode.source(node) match {
    case _: PhoticNode => PhoticRDD.of(node)
    case _ =>
      new BroadcastRDD(
        node.session.sparkContext,
        node.executeBroadcast[Any](),
        node.output.map(_.dataType)
      )
  }
}

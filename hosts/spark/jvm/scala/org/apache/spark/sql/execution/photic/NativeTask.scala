package org.apache.spark.sql.execution.photic

import java.io.IOException
import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable
import scala.collection.mutable.ArrayBuffer

import _root_.photic.spark.Native
import org.json4s.JValue
import org.json4s.JsonDSL._
import org.json4s.jackson.JsonMethods.compact

import org.apache.spark.{SparkEnv, SparkException, TaskContext}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{BoundReference, UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.catalyst.util.MathUtils
import org.apache.spark.sql.types.DataType

/** One native plan: first its steps and inputs as they are gathered, and then its run.
  *
  * @param context
  *   The task that it is part of. There is none on the driver.
  */
final class NativeTask(val context: Option[TaskContext]) {
  private val steps = ArrayBuffer.empty[Step]
  private val partitions = ArrayBuffer.empty[Int]
  private val inputs = ArrayBuffer.empty[Iterator[Array[Byte]]]
  private val files = ArrayBuffer.empty[HadoopFile]
  private val replays = ArrayBuffer.empty[() => Unit]
  private val projections = mutable.Map.empty[(Int, Int), UnsafeProjection]
  private val memory = context.map(new TaskMemory(_, bytes => Native.spill(handle, bytes)))

  @volatile private var handle = 0L

  /** What a call from the library has thrown. The library only learns that it has failed. */
  @volatile private var failure: Option[Throwable] = None

  def add(step: Step, partition: Int): Unit = {
    steps += step
    partitions += partition
  }

  /** Adds a step that reads `rows`, which may go unread unless that `hasEffects`. */
  def addRows(
      rows: => Iterator[InternalRow],
      types: Seq[DataType],
      hasEffects: Boolean = false
  ): Unit =
    add(Step.input(input(RowBuffer.batches(rows, types)), "rows", types, hasEffects), 0)

  def addBlocks(blocks: => Iterator[Array[Byte]], types: Seq[DataType]): Unit =
    add(Step.input(input(blocks), "blocks", types), 0)

  /** The id under which the library can read `buffers`. */
  def input(buffers: => Iterator[Array[Byte]]): Int = {
    inputs += Iterator.empty ++ buffers
    inputs.size - 1
  }

  /** The id under which the library can read `file`. */
  def file(file: HadoopFile): Int = {
    files += file
    files.size - 1
  }

  /** If a scan fails, `replay` is run in the hope that it raises Spark's own error. */
  def onScanFailure(replay: () => Unit): Unit = replays += replay

  def rows(width: Int): Iterator[InternalRow] = {
    val row = new UnsafeRow(width)
    run("rows").flatMap(RowBuffer.rows(_, row))
  }

  /** The buffers of the result, in the form that `output` names. */
  def run(output: JValue): Iterator[Array[Byte]] = {
    val folders = SparkEnv.get.blockManager.diskBlockManager.localDirs
    val rest = obj(
      "partitions" -> partitions.toSeq,
      "output" -> output,
      "memory" -> TaskMemory.share,
      "spill_dir" -> folders(context.fold(0)(_.partitionId()) % folders.length).getPath
    )
    val request = steps.map(_.json).mkString("""{"steps":[""", ",", "]," + compact(rest).tail)
    context.foreach(_.addTaskCompletionListener[Unit](_ => close()))
    handle = translatingErrors(Native.start(this, request.getBytes(UTF_8)))
    Iterator.continually(translatingErrors(Native.next(handle))).takeWhile { buffer =>
      if (buffer == null) close()
      buffer != null
    }
  }

  private def translatingErrors[T](call: => T): T =
    try call
    catch {
      case error: Exception =>
        close()
        (error, failure) match {
          case (_: IOException, Some(thrown)) => throw thrown
          case (_: IOException, _) => replays.foreach(_())
          // Only a sum of integers overflows outside an expression. This is how Spark adds them.
          case (_: ArithmeticException, _) => val _ = MathUtils.addExact(Long.MaxValue, 1L, null)
          case _ =>
        }
        throw new SparkException(s"Photic failed: ${error.getMessage}", error)
    }

  private def close(): Unit = {
    val counts = Native.close(handle).grouped(Step.MetricNames.size)
    memory.foreach(_.close())
    for ((step, values) <- steps.zip(counts); (name, value) <- Step.MetricNames.zip(values)) {
      step.metrics.get(name).foreach(_ += value)
      context.map(_.taskMetrics()).foreach { task =>
        name match {
          case Step.Rows if step.metrics.contains(Step.Read) =>
            task.inputMetrics.incRecordsRead(value)
          case Step.Read => task.inputMetrics.incBytesRead(value)
          case Step.PeakMemory => task.incPeakExecutionMemory(value)
          case Step.Spilled => task.incDiskBytesSpilled(value)
          case _ =>
        }
      }
    }
  }

  // The library calls the rest. `src/task.rs` says what each is for.

  def read(id: Int): Array[Byte] = keepingFailure(inputs(id).nextOption().orNull)

  def evaluate(step: Int, id: Int, rows: Array[Byte]): Array[Byte] = keepingFailure {
    val expression = steps(step).expressions(id)
    val project = projections.getOrElseUpdate((step, id), UnsafeProjection.create(Seq(expression)))
    val width = expression.collect { case column: BoundReference => column.ordinal }.distinct.size
    val values = new RowBuffer
    RowBuffer.rows(rows, new UnsafeRow(width)).foreach(row => values.append(project(row)))
    values.take()
  }

  /** A failure is not kept, since Spark's own reader then has its turn. */
  def readFile(id: Int, offset: Long, length: Int): Array[Byte] = files(id).read(offset, length)

  def adjustMemory(bytes: Long): Long = keepingFailure(memory.fold(bytes)(_.adjust(bytes)))

  def checkAlive(): Unit = keepingFailure(context.foreach(_.killTaskIfInterrupted()))

  private def keepingFailure[T](call: => T): T =
    try call
    catch {
      case thrown: Throwable =>
        failure = Some(thrown)
        throw thrown
    }
}

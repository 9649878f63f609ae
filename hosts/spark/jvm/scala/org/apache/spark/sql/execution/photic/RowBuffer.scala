package org.apache.spark.sql.execution.photic

import java.util.{Arrays, Base64}

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{BoundReference, InterpretedUnsafeProjection}
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.types.DataType
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.Platform.BYTE_ARRAY_OFFSET

/** `UnsafeRow`s one after another, as `src/wire/rows` has them. */
private[photic] final class RowBuffer {
  import RowBuffer._

  private var bytes = new Array[Byte](64)
  private var used = HeaderBytes
  private var count = 0

  def append(row: UnsafeRow): Unit = {
    val end = Math.addExact(used, 8 + row.getSizeInBytes)
    if (end > bytes.length) bytes = Arrays.copyOf(bytes, end.max(2 * bytes.length))
    Platform.putLong(bytes, offset(used), row.getSizeInBytes.toLong)
    row.writeToMemory(bytes, offset(used + 8))
    used = end
    count += 1
  }

  def isFull: Boolean = count >= BatchRows || used >= BatchBytes

  /** The rows so far, in an array that the next ones overwrite. */
  def take(): Array[Byte] = {
    writeHeader(bytes, used, count)
    used = HeaderBytes
    count = 0
    bytes
  }
}

private[photic] object RowBuffer {

  /** Every buffer starts with its length and its count of rows. */
  val HeaderBytes = 8

  private val BatchRows = 4096
  private val BatchBytes = 4 << 20

  def offset(at: Int): Long = BYTE_ARRAY_OFFSET.toLong + at

  def rowCount(buffer: Array[Byte]): Int = Platform.getInt(buffer, offset(4))

  def writeHeader(buffer: Array[Byte], length: Int, rows: Int): Unit = {
    Platform.putInt(buffer, offset(0), length)
    Platform.putInt(buffer, offset(4), rows)
  }

  /** The rows in `buffer`, as one `row` that points at each in turn. */
  def rows(buffer: Array[Byte], row: UnsafeRow): Iterator[UnsafeRow] = {
    var at = HeaderBytes
    Iterator.fill(rowCount(buffer)) {
      val size = Platform.getLong(buffer, offset(at)).toInt
      row.pointTo(buffer, offset(at + 8), size)
      at += 8 + size
      row
    }
  }

  /** Batches of `rows`, each valid until the next is asked for. */
  def batches(rows: Iterator[InternalRow], types: Seq[DataType]): Iterator[Array[Byte]] = {
    lazy val toUnsafe = UnsafeProjection.create(types.toArray)
    val buffer = new RowBuffer
    Iterator.continually(rows).takeWhile(_.hasNext).map { _ =>
      while (!buffer.isFull && rows.hasNext) buffer.append(rows.next() match {
        case unsafe: UnsafeRow => unsafe
        case other => toUnsafe(other)
      })
      buffer.take()
    }
  }

  /** A few rows, to be part of a plan. Code is not worth generating for them. */
  def base64(rows: Seq[InternalRow], types: Seq[DataType]): String = {
    val columns = types.zipWithIndex.map { case (of, at) =>
      BoundReference(at, of, nullable = true)
    }
    val toUnsafe = InterpretedUnsafeProjection.createProjection(columns)
    val buffer = new RowBuffer
    rows.foreach(row => buffer.append(toUnsafe(row)))
    val length = buffer.used
    Base64.getEncoder.encodeToString(Arrays.copyOf(buffer.take(), length))
  }
}

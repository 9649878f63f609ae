package org.apache.spark.sql.execution.photic

import scala.jdk.CollectionConverters._

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.Partition
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.InputFileBlockHolder
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{JoinedRow, Literal}
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types.{DataType, StructType}
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.unsafe.types.UTF8String
import org.apache.spark.util.SerializableConfiguration

/** Reads the partitions of Spark's own scan natively, and keeps that scan for what Photic cannot.
  */
private final class ScanRDD(
    sparks: FileScanRDD,
    reading: ScanRDD.Reading,
    hadoop: Broadcast[SerializableConfiguration],
    metrics: Map[String, SQLMetric]
) extends MappedRDD(sparks, reading.types) {

  override def describe(split: Partition, task: NativeTask): Unit = {
    val files = split.asInstanceOf[FilePartition].files.toSeq
    def rows = sparksRows(split, task)
    if (reading.deletionVectors.exists(vectors => !files.forall(vectors.dropsMarkedRows))) {
      task.addRows(rows, types)
      task.add(Operators.union(1).copy(metrics = metrics), split.index)
    } else {
      val constants = types.drop(reading.columns.size)
      val scan = obj(
        "columns" -> reading.columns,
        "constants" -> constants.map(Types.json(_)),
        "values" -> RowBuffer.base64(files.map(constantValues), constants),
        "splits" -> files.map(this.split(_, task)),
        "is_case_sensitive" -> reading.isCaseSensitive,
        "takes_filters" -> reading.takesFilters,
        "fallback" -> task.input(RowBuffer.batches(rows, types))
      )
      task.onScanFailure(() => rows.foreach(_ => ()))
      task.add(Step.of("scan", scan).copy(metrics = metrics), split.index)
    }
  }

  private def split(file: PartitionedFile, task: NativeTask): JValue = {
    val stored = new HadoopFile(file.toPath, file.fileSize, hadoop.value.value)
    val deleted = reading.deletionVectors.filter(_.hasVector(file))
    obj(
      "file" -> task.file(stored),
      "path" -> stored.localPath,
      "size" -> file.fileSize,
      "start" -> file.start,
      "end" -> (file.start + file.length),
      "deleted" -> deleted.map(vectors =>
        task.input(Iterator(vectors.load(file, hadoop.value.value)))
      )
    )
  }

  private def constantValues(file: PartitionedFile): InternalRow = InternalRow.fromSeq(
    file.partitionValues.toSeq(reading.partitions) ++
      reading.metadata.map(metadata(_, file)) ++
      Option.when(reading.hasFileName)(UTF8String.fromString(file.urlEncodedPath))
  )

  private def metadata(name: String, file: PartitionedFile): Any = {
    val value = reading.extractors.get(name).map(_(file))
    Literal(value.orElse(file.otherConstantMetadataColumnValues.get(name)).orNull).value
  }

  private def sparksRows(split: Partition, task: NativeTask): Iterator[InternalRow] = {
    val rows = sparks.iterator(split, task.context.get).asInstanceOf[Iterator[AnyRef]].flatMap {
      case batch: ColumnarBatch => batch.rowIterator.asScala
      case row => Iterator.single(row.asInstanceOf[InternalRow])
    }
    if (!reading.hasFileName) rows
    else rows.map(new JoinedRow(_, InternalRow(InputFileBlockHolder.getInputFilePath)))
  }
}

private object ScanRDD {

  /** What a scan returns: `columns` from within a file, and then those that are constant in it. */
  final case class Reading(
      columns: Seq[JValue],
      types: Seq[DataType],
      partitions: StructType,
      metadata: Seq[String],
      extractors: Map[String, PartitionedFile => Any],
      hasFileName: Boolean,
      deletionVectors: Option[DeletionVectors],
      isCaseSensitive: Boolean,
      takesFilters: Boolean
  )
}

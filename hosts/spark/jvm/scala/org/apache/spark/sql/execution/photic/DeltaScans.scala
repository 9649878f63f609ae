package org.apache.spark.sql.execution.photic

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.expressions.{Attribute, EqualTo, Literal, PredicateHelper}
import org.apache.spark.sql.delta.{DeltaParquetFileFormat, RowIndexFilterType}
import org.apache.spark.sql.delta.actions.DeletionVectorDescriptor
import org.apache.spark.sql.delta.deletionvectors.{RoaringBitmapArrayFormat, StoredBitmap}
import org.apache.spark.sql.delta.storage.dv.HadoopFileSystemDVStore
import org.apache.spark.sql.execution.{FileSourceScanExec, FilterExec, ProjectExec, SparkPlan}
import org.apache.spark.sql.execution.datasources.PartitionedFile
import org.apache.spark.sql.types.StructType

/** What Photic knows of Delta's scans. Delta may be absent, so its classes are first told by name.
  */
private[photic] object DeltaScans extends PredicateHelper {
  final val IsDeleted = "__delta_internal_is_row_deleted"
  final val RowIndex = "__delta_internal_row_index"

  def isDelta(scan: FileSourceScanExec): Boolean =
    scan.relation.fileFormat.getClass.getName == "org.apache.spark.sql.delta.DeltaParquetFileFormat"

  /** Whether it is Delta's own read of its checkpoints. */
  def isOfTheLog(scan: FileSourceScanExec): Boolean =
    scan.relation.location.getClass.getName == "org.apache.spark.sql.delta.DeltaLogFileIndex"

  def marksDeletedRows(scan: FileSourceScanExec): Boolean =
    isDelta(scan) && scan.requiredSchema.fieldNames.contains(IsDeleted)

  /** Whether `node` only wants the rows that are not marked, so that a scan may leave the others
    * out.
    */
  def dropsDeletedRows(node: SparkPlan, parentDoes: Boolean): Boolean = node match {
    case project: ProjectExec => parentDoes && project.projectList.forall(_.deterministic)
    case filter: FilterExec =>
      splitConjunctivePredicates(filter.condition).exists {
        case EqualTo(mark: Attribute, Literal(kept: Byte, _)) => mark.name == IsDeleted && kept == 0
        case _ => false
      }
    case _ => false
  }

  /** The columns that it reads, by the names and ids that the files have for them. */
  def physicalSchema(scan: FileSourceScanExec): StructType =
    DeletionVectors.format(scan).prepareSchemaForRead(scan.requiredSchema)

  def deletionVectors(scan: FileSourceScanExec): DeletionVectors =
    new DeletionVectors(DeletionVectors.format(scan).tablePath)
}

/** Loads a file's deletion vector with Delta's own code, in the task that reads the file. */
private[photic] final class DeletionVectors(table: Option[String]) extends Serializable {
  import DeltaParquetFileFormat.{FILE_ROW_INDEX_FILTER_ID_ENCODED, FILE_ROW_INDEX_FILTER_TYPE}

  /** The length of the number that Delta puts before a portable Roaring bitmap. */
  private val MagicBytes = 4

  def hasVector(file: PartitionedFile): Boolean =
    file.otherConstantMetadataColumnValues.contains(FILE_ROW_INDEX_FILTER_ID_ENCODED)

  /** False for a change feed's read of just the rows that a vector marks. */
  def dropsMarkedRows(file: PartitionedFile): Boolean =
    file.otherConstantMetadataColumnValues.get(FILE_ROW_INDEX_FILTER_TYPE) ==
      Option.when(hasVector(file))(RowIndexFilterType.IF_CONTAINED)

  /** The bitmap, as a buffer for the library. */
  def load(file: PartitionedFile, conf: Configuration): Array[Byte] = {
    val encoded = file.otherConstantMetadataColumnValues(FILE_ROW_INDEX_FILTER_ID_ENCODED)
    val descriptor = DeletionVectorDescriptor.deserializeFromBase64(encoded.toString)
    val stored = table.fold(StoredBitmap.inline(descriptor))(it =>
      StoredBitmap.create(descriptor, new Path(it))
    )
    val bitmap = stored.load(new HadoopFileSystemDVStore(conf))
    val bytes = bitmap.serializeAsByteArray(RoaringBitmapArrayFormat.Portable)
    val buffer = new Array[Byte](RowBuffer.HeaderBytes - MagicBytes) ++ bytes
    RowBuffer.writeHeader(buffer, buffer.length, 0)
    buffer
  }
}

private[photic] object DeletionVectors {
  def format(scan: FileSourceScanExec): DeltaParquetFileFormat =
    scan.relation.fileFormat.asInstanceOf[DeltaParquetFileFormat]
}

package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.{FileSourceOptions, InternalRow}
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SortOrder}
import org.apache.spark.sql.catalyst.util.ResolveDefaultColumns
import org.apache.spark.sql.connector.read.streaming.SparkDataStream
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.datasources.FileScanRDD
import org.apache.spark.sql.execution.datasources.parquet.{ParquetFileFormat, ParquetOptions}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.util.SerializableConfiguration

/** A scan of Parquet files, or of a Delta table's. Spark lists, prunes and splits the files.
  *
  * @param fileName
  *   A last column, which has the value of `input_file_name()`.
  */
final case class PhoticScanExec(
    original: FileSourceScanExec,
    currentSubqueries: Seq[Expression],
    fileName: Option[Attribute]
) extends LeafExecNode
    with StreamSourceAwareSparkPlan
    with PhoticNode {
  override def nodeName: String = "Photic" + original.nodeName
  override def output: Seq[Attribute] = original.output ++ fileName
  override def outputOrdering: Seq[SortOrder] = original.outputOrdering
  override def getStream: Option[SparkDataStream] = original.getStream

  override def argString(maxFields: Int): String =
    super.argString(maxFields).stripPrefix(original.nodeNamePrefix + original.nodeName).trim

  override protected def doCanonicalize(): SparkPlan =
    if (fileName.isEmpty) original.canonicalized
    else PhoticScanExec(original.canonicalized.asInstanceOf[FileSourceScanExec], Nil, None)

  @transient private lazy val scan =
    PhoticNode.withSubqueries(original, currentSubqueries)(identity)

  override lazy val metrics: Map[String, SQLMetric] =
    scan.metrics - "scanTime" ++ Step.metrics(sparkContext, holdsRows = false) +
      (Step.Read -> SQLMetrics.createSizeMetric(sparkContext, "bytes read"))

  override protected def doExecute(): RDD[InternalRow] = {
    val relation = original.relation
    val hadoop = relation.sparkSession.sessionState.newHadoopConfWithOptions(relation.options)
    val reading = ScanRDD.Reading(
      PhoticScanExec.columns(original),
      output.map(_.dataType),
      relation.partitionSchema,
      original.fileConstantMetadataColumns.map(_.name),
      relation.fileFormat.fileConstantMetadataExtractors,
      hasFileName = fileName.nonEmpty,
      deletionVectors =
        Option.when(DeltaScans.marksDeletedRows(original))(DeltaScans.deletionVectors(original)),
      isCaseSensitive = conf.caseSensitiveAnalysis,
      // A stream reports the rows of its scan as its input.
      takesFilters = getStream.isEmpty && !original.logicalLink.exists(_.isStreaming)
    )
    val files = scan.inputRDD.asInstanceOf[FileScanRDD]
    new ScanRDD(files, reading, SerializableConfiguration.broadcast(sparkContext, hadoop), metrics)
  }
}

private[photic] object PhoticScanExec {
  def isParquet(scan: FileSourceScanExec): Boolean =
    (scan.relation.fileFormat.getClass == classOf[ParquetFileFormat] || DeltaScans.isDelta(scan)) &&
      !DeltaScans.isOfTheLog(scan)

  /** Throws unless Photic reads these files as Spark would. */
  def checkScan(scan: FileSourceScanExec): Unit = {
    val (relation, conf) = (scan.relation, scan.conf)
    val options = new ParquetOptions(relation.options, conf)
    val rebasing = Seq(options.datetimeRebaseModeInRead, options.int96RebaseModeInRead)
    check(rebasing.forall(_.toString == "CORRECTED"), "a rebase mode is not CORRECTED")
    check(!conf.isParquetINT96TimestampConversion, "Impala's timestamps are converted")
    check(!new FileSourceOptions(relation.options).ignoreCorruptFiles, "damaged files are ignored")
    check(
      !ResolveDefaultColumns.hasExistenceDefaultValues(scan.requiredSchema),
      "a column has a default"
    )
    val crypto = "parquet.crypto.factory.class"
    val settings = Seq(relation.options.get(crypto), Option(conf.getConfString(crypto, null)))
    val shared = Option(relation.sparkSession.sparkContext.hadoopConfiguration.get(crypto))
    check((settings :+ shared).forall(_.isEmpty), "files may be encrypted")
    scan.output.foreach(column => Types.json(column.dataType))
    val _ = columns(scan)
  }

  /** The columns that come from within the files. */
  private def columns(scan: FileSourceScanExec): Seq[JValue] = {
    val stored =
      if (DeltaScans.isDelta(scan)) DeltaScans.physicalSchema(scan) else scan.requiredSchema
    scan.requiredSchema.map(_.name).zip(stored).map[JValue] {
      case (ParquetFileFormat.ROW_INDEX_TEMPORARY_COLUMN_NAME, _) => "position"
      case (DeltaScans.RowIndex, _) if DeltaScans.isDelta(scan) => "position"
      case (DeltaScans.IsDeleted, _) if DeltaScans.isDelta(scan) => "is_deleted"
      case (_, field) =>
        obj("stored" -> Types.member(field, withIds = scan.conf.parquetFieldIdReadEnabled))
    }
  }
}

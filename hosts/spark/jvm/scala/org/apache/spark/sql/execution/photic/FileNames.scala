package org.apache.spark.sql.execution.photic

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{FileSourceScanExec, FilterExec, ProjectExec, SparkPlan}
import org.apache.spark.sql.types.StringType

/** Makes `input_file_name()` a column of the scan, as Delta's `MERGE`, `UPDATE` and `DELETE` need.
  *
  * Spark keeps the name in a variable of the thread, which is right only while rows come one at a
  * time.
  */
private[photic] object FileNames {

  /** Whether `node` reads that variable. */
  def areRead(node: SparkPlan): Boolean = node.expressions.exists(_.exists {
    case _: InputFileName | _: InputFileBlockStart | _: InputFileBlockLength => true
    case _ => false
  })

  /** Rewrites each projection that calls it, and has only filters and projections above its scan.
    *
    * @param isReadable
    *   Whether Photic can run a scan, given whether its parent drops deleted rows.
    */
  def asColumns(
      plan: SparkPlan,
      isReadable: (FileSourceScanExec, Boolean) => Boolean
  ): SparkPlan = {
    def withName(
        node: SparkPlan,
        isTop: Boolean,
        drops: Boolean,
        name: Attribute
    ): Option[SparkPlan] =
      node match {
        case scan: FileSourceScanExec =>
          Option.when(isReadable(scan, drops))(
            PhoticScanExec(scan, PhoticNode.subqueries(scan), Some(name))
          )
        case _: FilterExec | _: ProjectExec =>
          withName(
            node.children.head,
            isTop = false,
            DeltaScans.dropsDeletedRows(node, drops),
            name
          ).map { child =>
            node.withNewChildren(Seq(child)).transformExpressions { case _: InputFileName =>
              name
            } match {
              case project: ProjectExec if !isTop =>
                project.copy(projectList = project.projectList :+ name)
              case other => other
            }
          }
        case _ => None
      }
    plan.transformDown {
      case top: ProjectExec
          if areRead(top) || top.child.isInstanceOf[FilterExec] && areRead(top.child) =>
        withName(
          top,
          isTop = true,
          drops = false,
          AttributeReference("input_file_name", StringType, nullable = false)()
        )
          .getOrElse(top)
    }
  }
}

package org.apache.spark.sql.execution.photic

import org.json4s.JsonDSL._

import org.apache.spark.sql.catalyst.optimizer.BuildLeft
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.QueryStageExec
import org.apache.spark.sql.execution.joins._

/** Translates joins. Photic's hash join spills, so it also stands in for a sort-merge join. */
private[photic] object Joins {
  def step(node: BaseJoinExec): Step = Step.over("join") { roots =>
    val kind = node.joinType match {
      case _ if isNullAware(node) => "null_aware_anti"
      case _: InnerLike => "inner"
      case LeftOuter => "left"
      case RightOuter => "right"
      case FullOuter => "full"
      case LeftSemi => "semi"
      case LeftAnti => "anti"
      case _: ExistenceJoin => "existence"
      case other => unsupported(s"Photic has no ${other.sql} join")
    }
    val keepsBuiltRows =
      if (buildsLeft(node)) !Set("inner", "right")(kind) else Set("right", "full")(kind)
    check(
      broadcastSide(node).isEmpty || !keepsBuiltRows,
      "no one task sees every match of the broadcast side's rows"
    )
    obj(
      "kind" -> kind,
      "left_keys" -> node.leftKeys.map(roots(_, node.left.output)),
      "right_keys" -> node.rightKeys.map(roots(_, node.right.output)),
      "condition" -> node.condition.map(roots(_, node.left.output ++ node.right.output)),
      "builds_left" -> buildsLeft(node)
    )
  }

  def isNullAware(node: SparkPlan): Boolean = node match {
    case join: BroadcastHashJoinExec => join.isNullAwareAntiJoin
    case _ => false
  }

  /** The position of the child that is broadcast, if one is. */
  def broadcastSide(node: SparkPlan): Option[Int] = node match {
    case join: BroadcastHashJoinExec => Some(if (join.buildSide == BuildLeft) 0 else 1)
    case join: BroadcastNestedLoopJoinExec => Some(if (join.buildSide == BuildLeft) 0 else 1)
    case _ => None
  }

  private def buildsLeft(node: BaseJoinExec): Boolean =
    broadcastSide(node).fold(size(node.left) < size(node.right))(_ == 0)

  /** About the bytes of a node's rows: by the stages that it reads if they have run. */
  private def size(node: SparkPlan): BigInt = node match {
    case stage: QueryStageExec if stage.isMaterialized => stage.getRuntimeStatistics.sizeInBytes
    case _ if node.children.isEmpty =>
      node.logicalLink.fold(BigInt(Long.MaxValue))(_.stats.sizeInBytes)
    case join: BaseJoinExec if LeftExistence.unapply(join.joinType).nonEmpty => size(join.left)
    case _ => node.children.map(size).sum
  }
}

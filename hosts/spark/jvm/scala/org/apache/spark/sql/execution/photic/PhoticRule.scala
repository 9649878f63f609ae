package org.apache.spark.sql.execution.photic

import java.nio.charset.StandardCharsets.UTF_8

import _root_.photic.spark.Native

import org.apache.spark.internal.config
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.SortOrder
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.{AdaptiveSparkPlanExec, AdaptiveSparkPlanHelper}
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.joins.BaseJoinExec
import org.apache.spark.sql.execution.exchange.{
  BroadcastExchangeExec,
  Exchange,
  ShuffleExchangeExec
}

/** Replaces the nodes that Photic can run, and notes why each other one stays.
  *
  * Spark runs it last, on each stage of an adaptive plan as that is about to start. So every rule
  * of adaptive execution sees only Spark's own nodes, and works as it always does.
  */
final case class PhoticRule(session: SparkSession)
    extends Rule[SparkPlan]
    with AdaptiveSparkPlanHelper {
  import PhoticRule._

  override def apply(plan: SparkPlan): SparkPlan =
    if (!isEnabled || !readsParquet(plan)) plan
    else if (session.sparkContext.conf.get(config.IO_ENCRYPTION_ENABLED))
      leave(plan, "Photic does not encrypt what it spills")
    else {
      val named =
        FileNames.asColumns(plan, (scan, drops) => refusal(checkScan(scan, drops)).isEmpty)
      if (named.exists(FileNames.areRead)) leave(plan, "a file's name is read far from its scan")
      else
        build(
          decide(named, dropsDeleted = false, isUnderLimit = false),
          needsOrder = true,
          isReadNatively = false
        )
    }

  private def isEnabled: Boolean = conf.getConfString(Enabled, "true").trim.toLowerCase match {
    case "true" => true
    case "false" => false
    case other =>
      throw new IllegalArgumentException(s"$Enabled is `$other`; set it to true or false")
  }

  /** Elsewhere, turning rows into columns would cost about what Photic saves. */
  private def readsParquet(plan: SparkPlan): Boolean = find(plan) {
    case scan: FileSourceScanExec => PhoticScanExec.isParquet(scan)
    case node => PhoticNode.source(node).isInstanceOf[PhoticNode]
  }.nonEmpty

  private def leave(node: SparkPlan, reason: String): SparkPlan = {
    node.setTagValue(Reason, reason)
    node
  }

  /** Chooses an engine for each node, from the leaves up. */
  private def decide(node: SparkPlan, dropsDeleted: Boolean, isUnderLimit: Boolean): Choice = {
    val operator = Operators.of(node)
    val passesLimit = isUnderLimit && !node.isInstanceOf[Exchange] && !operator.exists(_.blocks)
    val isLimit = node.isInstanceOf[LimitExec] || node.isInstanceOf[CollectTailExec]
    val children = node.children.map(
      decide(_, DeltaScans.dropsDeletedRows(node, dropsDeleted), isLimit || passesLimit)
    )
    val broadcast = Joins.broadcastSide(node)
    val streams = children.indices.filterNot(broadcast.contains).exists(children(_).isNative)
    def native(test: => Unit) = refusal(test) match {
      case None => Choice(node, children, isReplaced = true)
      case reason => Choice(node, children, reason = reason)
    }
    node match {
      case scan: FileSourceScanExec if PhoticScanExec.isParquet(scan) =>
        native(checkScan(scan, dropsDeleted))
      // Spark's limit is the final collect, and the others pass on the rows of a stage.
      case _: CollectLimitExec | _: AdaptiveSparkPlanExec => Choice(node, children)
      case _ if PhoticNode.source(node) ne node => Choice(node, children)
      case _ if node.isInstanceOf[PhoticNode] || !readsParquet(node) => Choice(node, children)
      case _ =>
        native {
          val canFail = checkSteps(node)
          check(streams || operator.exists(_.blocks), "its input is Spark's rows")
          // Spark's joins all give their first rows before they have read the rest.
          val stopsEarly = passesLimit || isUnderLimit && node.isInstanceOf[BaseJoinExec]
          check(
            !(canFail && stopsEarly),
            "it could fail for rows that a limit keeps Spark from reading"
          )
          check(!Joins.isNullAware(node) || children.forall(_.isNative), "its broadcast is Spark's")
        }
    }
  }

  private def checkScan(scan: FileSourceScanExec, dropsDeleted: Boolean): Unit = {
    check(PhoticScanExec.isParquet(scan), "it is not Parquet")
    check(
      !DeltaScans.marksDeletedRows(scan) || dropsDeleted,
      "deleted rows are read too"
    )
    PhoticScanExec.checkScan(scan)
    val _ = Native.running()
  }

  /** Has the library bind the node's steps, and returns whether an expression of theirs can fail.
    */
  private def checkSteps(node: SparkPlan): Boolean = {
    node.expressions.foreach(_.foreach(Functions.checkSettings))
    val steps = node match {
      case shuffle: ShuffleExchangeExec =>
        check(PhoticNode.subqueries(node).isEmpty, "a key has a subquery")
        check(
          !conf.shuffleChecksumMismatchFullRetryEnabled || !shuffle.exists(
            _.expressions.exists(!_.deterministic)
          ),
          "Spark must see whether a retried task gives other rows"
        )
        Seq(Step.project(node.output ++ Shuffle.keys(shuffle.outputPartitioning), node.output))
      case _: BroadcastExchangeExec => Nil
      case _ if Operators.of(node).isEmpty => unsupported("Photic has no such operator")
      case _ => Operators.steps(node)
    }
    val inputs = node.children.map(child => Step.input(0, "rows", child.output.map(_.dataType)))
    Native.check((inputs ++ steps).map(_.json).mkString("[[[", ",", "]]]").getBytes(UTF_8))
  }

  /** A plan is never worth a failed query, so any fault here leaves the node to Spark. */
  private def refusal(test: => Unit): Option[String] =
    try {
      test
      None
    } catch {
      case refused: Exception => Some(Option(refused.getMessage).getOrElse(refused.toString))
      case broken: LinkageError =>
        logWarning("Photic cannot run on this machine, or with this version of Spark", broken)
        Some(broken.toString)
    }

  /** Makes the plan that was chosen.
    *
    * @param needsOrder
    *   Whether something above may count on the order that Spark's node would have. If so and
    *   Photic's operator gives none, a sort follows it.
    */
  private def build(choice: Choice, needsOrder: Boolean, isReadNatively: Boolean): SparkPlan = {
    val Choice(node, inputs, isReplaced, reason) = choice
    val operator = Operators.of(node).filter(_ => isReplaced)
    val passesOrder = node match {
      case _: LimitExec => true
      case _ if node.expressions.exists(!_.deterministic) && !node.isInstanceOf[Exchange] => true
      case _: UnionExec => needsOrder
      case _: Exchange | _: SortExec => false
      case aggregate: BaseAggregateExec if isReplaced => Aggregates.readsOrder(aggregate)
      case _ => operator.forall(_.keepsOrder && needsOrder)
    }
    val children = inputs.zip(node.requiredChildOrdering).map {
      // The sort is there for Spark's operator alone, and Photic's has no need of it.
      case (Choice(sort: SortExec, Seq(unsorted), _, _), required)
          if isReplaced && !sort.global && sort.sortOrder.size == required.size =>
        build(unsorted, passesOrder, isReadNatively = true)
      case (input, _) => build(input, passesOrder, isReplaced)
    }
    val built = node match {
      case _ if !isReplaced => reason.foldLeft(node.withNewChildren(children))(leave)
      case _: FileSourceScanExec if !isReadNatively =>
        leave(node, "no operator of Photic's reads it")
      case scan: FileSourceScanExec => PhoticScanExec(scan, PhoticNode.subqueries(scan), None)
      case shuffle: ShuffleExchangeExec => PhoticShuffleExchangeExec(shuffle, children.head)
      case broadcast: BroadcastExchangeExec => PhoticBroadcastExchangeExec(broadcast, children.head)
      case _ =>
        val sorts = node.isInstanceOf[SortExec] || node.isInstanceOf[TakeOrderedAndProjectExec]
        val isSorted =
          sorts || operator.get.keepsOrder && hasOrder(children.head, node.children.head)
        PhoticExec(operator.get, node, PhoticNode.subqueries(node), isSorted, children)
    }
    if (built.isInstanceOf[PhoticNode]) node.logicalLink.foreach(built.setLogicalLink)
    if (!needsOrder || hasOrder(built, node)) built else sorted(built, node)
  }

  private def hasOrder(node: SparkPlan, original: SparkPlan): Boolean =
    SortOrder.orderingSatisfies(node.outputOrdering, original.outputOrdering)

  private def sorted(node: SparkPlan, original: SparkPlan): SparkPlan = {
    val sort = SortExec(original.outputOrdering, global = false, original)
    refusal(checkSteps(sort)) match {
      case None =>
        PhoticExec(
          Operators.of(sort).get,
          sort,
          PhoticNode.subqueries(sort),
          isSorted = true,
          Seq(node)
        )
      case Some(reason) => leave(sort.withNewChildren(Seq(node)), reason)
    }
  }
}

object PhoticRule {
  val Enabled = "spark.photic.enabled"

  /** Why a node is left to Spark. */
  val Reason: TreeNodeTag[String] = TreeNodeTag("photic.fallback")

  /** The engine for a node, and for each of its inputs. */
  private final case class Choice(
      node: SparkPlan,
      inputs: Seq[Choice],
      isReplaced: Boolean = false,
      reason: Option[String] = None
  ) {
    def isNative: Boolean = isReplaced || PhoticNode.source(node).isInstanceOf[PhoticNode]
  }
}

package org.apache.spark.sql.execution.photic

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression, SortOrder}
import org.apache.spark.sql.catalyst.plans.physical.{Partitioning, UnknownPartitioning}
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.{AQEShuffleReadExec, QueryStageExec}
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec
import org.apache.spark.sql.execution.joins.CartesianProductExec
import org.apache.spark.sql.execution.metric.SQLMetric

/** A node that Photic runs in place of `original`.
  *
  * It keeps that node whole, with the children that it had, and answers as it would for its
  * columns, its partitioning and its canonical form. So Spark's other rules see no change, and no
  * node is taken apart and made again, which would tie the jar to one version of Spark.
  */
trait PhoticNode extends SparkPlan {
  def original: SparkPlan

  override def output: Seq[Attribute] = original.output
  override def outputPartitioning: Partitioning = original.outputPartitioning
  override def producedAttributes: AttributeSet = AttributeSet(expressions)
  override protected def doCanonicalize(): SparkPlan = original.canonicalized

  /** The original's own line, after its name. */
  override def argString(maxFields: Int): String =
    original.simpleString(maxFields).stripPrefix("!").stripPrefix(original.nodeName).trim
}

private[photic] object PhoticNode {

  /** The node that gives the rows of `node`, if that only passes on those of a stage. */
  def source(node: SparkPlan): SparkPlan = node match {
    case stage: QueryStageExec => source(stage.plan)
    case reused: ReusedExchangeExec => source(reused.child)
    case read: AQEShuffleReadExec => source(read.child)
    case _ => node
  }

  /** A replacement lists these among its own expressions, so that Spark runs and reuses them. */
  def subqueries(node: SparkPlan): Seq[Expression] =
    node.expressions.flatMap(_.collect { case subquery: ExecSubqueryExpression => subquery })

  /** `node` with `current` in place of its subqueries, each as `form` has it. */
  def withSubqueries[P <: SparkPlan](node: P, current: Seq[Expression])(
      form: ExecSubqueryExpression => Expression
  ): P = {
    val byId = current.collect { case it: ExecSubqueryExpression => it.exprId -> it }.toMap
    node.transformExpressionsUp { case old: ExecSubqueryExpression => form(byId(old.exprId)) }
  }
}

/** An operator between scans and exchanges.
  *
  * @param isSorted
  *   Whether its rows are in the order that the original's would be in.
  */
final case class PhoticExec(
    operator: Operator,
    original: SparkPlan,
    currentSubqueries: Seq[Expression],
    isSorted: Boolean,
    children: Seq[SparkPlan]
) extends PhoticNode {
  override def nodeName: String = "Photic" + operator.name
  override def outputOrdering: Seq[SortOrder] = if (isSorted) original.outputOrdering else Nil

  override lazy val metrics: Map[String, SQLMetric] =
    Step.metrics(sparkContext, holdsRows = !operator.keepsOrder)

  override protected def withNewChildrenInternal(children: IndexedSeq[SparkPlan]): SparkPlan =
    copy(children = children)

  override protected def doExecute(): RDD[InternalRow] = {
    val node = PhoticNode.withSubqueries(original, currentSubqueries)(
      _.asInstanceOf[ScalarSubquery].toLiteral
    )
    val (types, broadcast) = (output.map(_.dataType), Joins.broadcastSide(node))
    val parents = children.zipWithIndex.map { case (child, at) =>
      if (broadcast.contains(at)) PhoticBroadcastExchangeExec.read(child) else PhoticRDD.of(child)
    }
    val counts = parents.map(_.getNumPartitions)
    def over(inputs: Seq[Seq[(Int, Int)]], steps: Seq[Step] = Operators.steps(node)) =
      new OperatorRDD(parents, inputs, Step.counted(steps, metrics), types)

    node match {
      case _: UnionExec if outputPartitioning.isInstanceOf[UnknownPartitioning] =>
        val each =
          for (parent <- parents.indices; at <- 0 until counts(parent)) yield Seq(parent -> at)
        over(each, Seq(Operators.union(1)))
      case _: CartesianProductExec =>
        over(
          for (left <- 0 until counts(0); right <- 0 until counts(1))
            yield Seq(0 -> left, 1 -> right)
        )
      case top: TakeOrderedAndProjectExec if counts.head != 1 =>
        val best = parents.head.andThen(
          Seq(Operators.best(top).copy(metrics = metrics - Step.Rows)),
          parents.head.types
        )
        Shuffle.gather(best).andThen(Step.counted(Operators.steps(node), metrics), types)
      case _ =>
        val zipped = counts.zipWithIndex.collect {
          case (count, at) if !broadcast.contains(at) => count
        }
        require(zipped.distinct.size == 1, s"the inputs of $nodeName have $zipped partitions")
        over(
          (0 until zipped.head).map(at =>
            parents.indices.map(it => it -> (if (broadcast.contains(it)) 0 else at))
          )
        )
    }
  }
}

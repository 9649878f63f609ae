package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.window.{WindowExec, WindowGroupLimitExec}
import org.apache.spark.sql.types.{DateType, IntegerType}

/** Translates window functions. Photic sorts their rows itself. */
private[photic] object Windows {
  def steps(node: WindowExec): Seq[Step] = {
    val input = node.child.output
    val calls =
      node.windowExpression.flatMap(_.collect { case it: WindowExpression => it }).distinct
    val results = calls.map(it => AttributeReference("window", it.dataType)())
    val outputs = node.windowExpression.map(_.transform { case it: WindowExpression =>
      results(calls.indexOf(it))
    })
    val window = step(node.partitionSpec, node.orderSpec, input, None) { roots =>
      calls.map(it => Seq(function(it, roots, input), Types.json(it.dataType)))
    }
    Seq(window, Step.project(input ++ outputs, input ++ results))
  }

  /** The rows of each group that rank within the limit. */
  def steps(node: WindowGroupLimitExec): Seq[Step] = {
    val (input, rank) = (node.child.output, AttributeReference("rank", IntegerType)())
    val window = step(node.partitionSpec, node.orderSpec, input, Some(node.limit)) { _ =>
      Seq(Seq(ranking(node.rankLikeFunction), Types.json(IntegerType)))
    }
    val best = Step.filter(Seq(LessThanOrEqual(rank, Literal(node.limit))), input :+ rank)
    Seq(window, best, Step.project(input, input :+ rank))
  }

  private def step(
      partition: Seq[Expression],
      order: Seq[SortOrder],
      input: Seq[Attribute],
      top: Option[Int]
  )(
      functions: Step.Roots => JValue
  ): Step = Step.over("window") { roots =>
    obj(
      "partition" -> partition.map(roots(_, input)),
      "order" -> order.map(roots.sortKey(_, input)),
      "functions" -> functions(roots),
      "top" -> top
    )
  }

  private def function(call: WindowExpression, roots: Step.Roots, input: Seq[Attribute]): JValue = {
    def nth(value: Expression, n: Int, ignoresNulls: Boolean) = obj(
      "nth_value" -> obj(
        "value" -> roots(value, input),
        "n" -> n,
        "ignores_nulls" -> ignoresNulls,
        "frame" -> frame(call.windowSpec)
      )
    )
    call.windowFunction match {
      case lead: FrameLessOffsetWindowFunction =>
        // Spark computes the default for the other row's place, or only where there is none.
        check(lead.default.foldable, s"the default of ${lead.prettyName} is not a constant")
        check(!lead.ignoreNulls || constant(lead.offset) != 0, "an offset is zero")
        obj(
          "lead" -> obj(
            "value" -> roots(lead.input, input),
            "offset" -> constant(lead.offset),
            "default" -> roots(Literal(lead.default.eval(), lead.dataType), input),
            "ignores_nulls" -> lead.ignoreNulls
          )
        )
      case it: NthValue => nth(it.input, constant(it.offset), it.ignoreNulls)
      case aggregate: AggregateExpression =>
        check(aggregate.filter.isEmpty && !aggregate.isDistinct, "a window has DISTINCT or FILTER")
        aggregate.aggregateFunction match {
          case first: First => nth(first.child, 1, first.ignoreNulls)
          case last: Last => nth(last.child, -1, last.ignoreNulls)
          case other =>
            obj("aggregate" -> Seq(whole(other).json(roots, input), frame(call.windowSpec)))
        }
      case other => ranking(other)
    }
  }

  private def ranking(function: Expression): JValue = function match {
    case _: RowNumber => "row_number"
    case _: Rank => "rank"
    case _: DenseRank => "dense_rank"
    case _: PercentRank => "percent_rank"
    case _: CumeDist => "cume_dist"
    case NTile(buckets) => obj("ntile" -> constant(buckets))
    case _ => unsupported(s"Photic does not run ${function.prettyName} over a window")
  }

  private def whole(function: AggregateFunction): Aggregates.Call = {
    val mode = Expressions.evalMode(function)
    lazy val value = function.children.head
    def isPlain = mode != EvalMode.TRY && Aggregates.hasRoom(value.dataType)
    val name = function match {
      case Count(Seq(_)) | _: Min | _: Max => function.prettyName
      // Photic adds parts of a frame apart, so the last digits would not be Spark's.
      case _ if Types.isFloat(function.dataType) && !isMeanOfIntegers(function) =>
        unsupported(s"Photic would round ${function.prettyName} over a window in its own way")
      case _: Sum if isPlain => Aggregates.sumName(function, function.dataType)
      case _: Average if isPlain => "avg"
      case _ => unsupported(s"Photic does not run this ${function.prettyName} over a window")
    }
    Aggregates.Call(name, function.children, Seq(function.dataType), isAnsi = mode == EvalMode.ANSI)
  }

  private def isMeanOfIntegers(function: AggregateFunction): Boolean =
    function.isInstanceOf[Average] && Aggregates.isSmallInteger(function.children.head)

  private def frame(window: WindowSpecDefinition): JValue = window.frameSpecification match {
    case SpecifiedWindowFrame(unit, start, end) =>
      def bound(at: Expression): Option[Int] = at match {
        case UnboundedPreceding | UnboundedFollowing => None
        case CurrentRow => Some(0)
        case _ =>
          // Spark adds the offset to the key, and a number could then overflow.
          check(
            unit == RowFrame || window.orderSpec.head.dataType == DateType,
            "a RANGE has an offset"
          )
          Some(constant(at))
      }
      obj("is_range" -> (unit == RangeFrame), "start" -> bound(start), "end" -> bound(end))
    case _ => unsupported("a window has no frame")
  }

  private def constant(e: Expression): Int = Option.when(e.foldable)(e.eval()) match {
    case Some(int: Int) if e.dataType == IntegerType => int
    case _ => unsupported("an offset is not a constant INT")
  }
}

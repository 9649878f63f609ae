package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.types._

/** Translates aggregates, in any phase.
  *
  * Each function's state is the very buffer that Spark would have: Photic's aggregates, and a
  * projection of their results. So either engine can run the next phase, and a stream's state store
  * holds the same rows with and without Photic. The result is Spark's own expression of that
  * buffer.
  */
private[photic] object Aggregates {

  /** A call of one of Photic's aggregates, and the columns that it gives. */
  final case class Call(
      name: String,
      args: Seq[Expression],
      types: Seq[DataType],
      filter: Option[Expression] = None,
      isAnsi: Boolean = true,
      phase: String = "complete"
  ) {
    val results: Seq[Attribute] = types.map(AttributeReference(name, _)())

    def result: Attribute = results.head

    def json(roots: Step.Roots, input: Seq[Attribute]): JValue = obj(
      "name" -> name,
      "args" -> args.map(roots(_, input)),
      "filter" -> filter.map(roots(_, input)),
      "is_ansi" -> isAnsi,
      "phase" -> phase
    )
  }

  /** Some calls, and each field of Spark's buffer as an expression of their results. */
  private final case class State(calls: Call*)(val buffer: Expression*)

  def steps(node: BaseAggregateExec): Seq[Step] = {
    val input = inputOf(node)
    val functions = node.aggregateExpressions.map(_.aggregateFunction).map {
      case function: DeclarativeAggregate if Expressions.evalMode(function) != EvalMode.TRY =>
        function
      case other => unsupported(s"Photic does not run ${other.prettyName}")
    }
    val states = node.aggregateExpressions.zip(functions).map { case (aggregate, function) =>
      if (aggregate.mode == Partial || aggregate.mode == Complete)
        ofRows(function, aggregate.filter)
      else ofBuffers(function, function.inputAggBufferAttributes)
    }
    val (keys, calls) = (node.groupingExpressions.map(_.toAttribute), states.flatMap(_.calls))
    val aggregate = Step.over("aggregate") { roots =>
      obj(
        "keys" -> node.groupingExpressions.map(roots(_, input)),
        "calls" -> calls.map(_.json(roots, input))
      )
    }
    val buffers = Step.project(keys ++ states.flatMap(_.buffer), keys ++ calls.flatMap(_.results))
    val modes = node.aggregateExpressions.map(_.mode)
    if (modes.contains(Partial) || modes.contains(PartialMerge)) Seq(aggregate, buffers)
    else {
      val state = keys ++ functions.flatMap(_.aggBufferAttributes)
      val values = Step.project(keys ++ functions.map(_.evaluateExpression), state)
      val results = Step.project(node.resultExpressions, keys ++ node.aggregateAttributes)
      Seq(aggregate, buffers, values, results)
    }
  }

  /** Its child's columns. Buffers come last, and are known by position: their ids may have changed.
    */
  private def inputOf(node: BaseAggregateExec): Seq[Attribute] = {
    val merged = node.aggregateExpressions.filter(it => it.mode == Final || it.mode == PartialMerge)
    val buffers = merged.flatMap(_.aggregateFunction.inputAggBufferAttributes)
    node.child.output.dropRight(buffers.size) ++ buffers
  }

  /** Whether its result depends on the order of its rows. */
  def readsOrder(node: BaseAggregateExec): Boolean =
    node.aggregateExpressions.map(_.aggregateFunction).exists {
      case _: First | _: Last => true
      case _ => false
    }

  private def ofRows(function: DeclarativeAggregate, filter: Option[Expression]): State = {
    def where(condition: Option[Expression]) = (filter ++ condition).reduceOption(And)
    def count(args: Expression*) = Call("count", args, Seq(LongType), filter)
    lazy val value = function.children.head
    lazy val bufferType = function.aggBufferAttributes.head.dataType
    def total = sum(function, if (isExact(bufferType)) value else Cast(value, bufferType))
      .copy(filter = filter)
    def pick(name: String, ignoresNulls: Boolean) = {
      val rows = where(Option.when(ignoresNulls)(IsNotNull(value)))
      val (picked, seen) =
        (Call(name, Seq(value), Seq(bufferType), rows), count().copy(filter = rows))
      State(picked, seen)(picked.result, GreaterThan(seen.result, Literal(0L)))
    }
    function match {
      case Count(Seq(_)) => single(if (value.foldable && !value.nullable) count() else count(value))
      case Count(args) =>
        single(count().copy(filter = where(args.map[Expression](IsNotNull).reduceOption(And))))
      case _: Min | _: Max => single(Call(function.prettyName, Seq(value), Seq(bufferType), filter))
      case _: Sum if !bufferType.isInstanceOf[DecimalType] => single(total)
      case _: Sum if hasRoom(value.dataType) =>
        val sum = total
        State(sum)(orZero(sum.result), IsNull(sum.result))
      case _: Sum | _: Average =>
        val (sum, rows) = (total, count(value))
        val isEmpty = EqualTo(rows.result, Literal(0L))
        val second = if (function.isInstanceOf[Sum]) isEmpty else rows.result
        State(sum, rows)(If(isEmpty, Literal.default(bufferType), sum.result), second)
      case first: First => pick("first_value", first.ignoreNulls)
      case last: Last => pick("last_value", last.ignoreNulls)
      case _: StddevPop | _: StddevSamp | _: VariancePop | _: VarianceSamp =>
        moments(Seq(Cast(value, DoubleType)), "partial", filter)
      case _ => unsupported(s"Photic does not run ${function.prettyName}")
    }
  }

  private def ofBuffers(function: DeclarativeAggregate, buffer: Seq[Attribute]): State = {
    val first = buffer.head
    def count(of: Expression) = Call("sum", Seq(of), Seq(LongType), isAnsi = false)
    def pick(name: String) = {
      val picked = Call(name, Seq(first), Seq(first.dataType), Some(buffer(1)))
      val seen = Call("max", Seq(buffer(1)), Seq(BooleanType))
      State(picked, seen)(picked.result, orZero(seen.result))
    }
    // A sum of decimals that has overflowed is NULL from then on.
    def unlessLost(isLost: Expression, total: Call) = If(
      isLost,
      Literal(null, first.dataType),
      Cast(orZero(total.result), first.dataType, None, EvalMode.TRY)
    )
    function match {
      case _: Count =>
        val rows = count(first)
        State(rows)(orZero(rows.result))
      case _: Min | _: Max => single(Call(function.prettyName, Seq(first), Seq(first.dataType)))
      case _: Sum if buffer.size == 1 => single(sum(function, first))
      case _: Sum =>
        val (empty, summed, lost) = (Literal(0), Literal(1), Literal(2))
        val each = If(buffer(1), empty, If(IsNull(first), lost, summed))
        val (total, worst) = (sum(function, first), Call("max", Seq(each), Seq(IntegerType)))
        val status = orZero(worst.result)
        val isLost = Or(EqualTo(status, lost), And(IsNull(total.result), EqualTo(status, summed)))
        State(total, worst)(unlessLost(isLost, total), EqualTo(status, empty))
      case _: Average if first.dataType == DoubleType =>
        val (total, rows) = (sum(function, first), count(buffer(1)))
        State(total, rows)(orZero(total.result), orZero(rows.result))
      case _: Average =>
        val (total, rows) = (sum(function, first), count(buffer(1)))
        val anyLost = Call("max", Seq(IsNull(first)), Seq(BooleanType))
        val hasOverflowed = And(IsNotNull(anyLost.result), IsNull(total.result))
        val isLost = Or(orZero(anyLost.result), hasOverflowed)
        State(total, rows, anyLost)(unlessLost(isLost, total), orZero(rows.result))
      case _: First => pick("first_value")
      case _: Last => pick("last_value")
      case _: StddevPop | _: StddevSamp | _: VariancePop | _: VarianceSamp =>
        moments(buffer, "merge", None)
      case _ => unsupported(s"Photic does not run ${function.prettyName}")
    }
  }

  /** A sum of decimals is NULL if it overflows, as in Spark's buffer. Only the result raises that.
    */
  private def sum(function: Expression, value: Expression): Call = value.dataType match {
    case decimal: DecimalType =>
      Call("try_sum", Seq(value), Seq(DecimalType.bounded(decimal.precision + 10, decimal.scale)))
    case other =>
      val result = if (other.isInstanceOf[IntegralType]) LongType else other
      val isAnsi = Expressions.evalMode(function) == EvalMode.ANSI
      Call(sumName(function, result), Seq(value), Seq(result), isAnsi = isAnsi)
  }

  /** Photic's own sum is quicker, but takes the rows in any order. */
  def sumName(function: Expression, total: DataType): String = total match {
    case _ if isSmallInteger(function.children.head) => "sum"
    case DoubleType => "$float_sum"
    case LongType if Expressions.evalMode(function) == EvalMode.ANSI => "$checked_sum"
    case _ => "sum"
  }

  /** Whether it takes millions of such values to round a float's sum, and billions to overflow. */
  def isSmallInteger(value: Expression): Boolean = value match {
    case Cast(child, DoubleType | LongType, _, _) => isSmallInteger(child)
    case _: UnscaledValue => true
    case _ => Seq(ByteType, ShortType, IntegerType).contains(value.dataType)
  }

  /** The count, the mean and the squared deviations, which both engines keep. */
  private def moments(args: Seq[Expression], phase: String, filter: Option[Expression]): State =
    single(Call("$moments", args, Seq.fill(3)(DoubleType), filter, phase = phase))

  private def single(call: Call): State = State(call)(call.results: _*)

  private def orZero(e: Expression): Expression = Coalesce(Seq(e, Literal.default(e.dataType)))

  private def isExact(dataType: DataType): Boolean = !Types.isFloat(dataType)

  /** Whether its sum has ten more digits, which no task has the rows to fill. */
  def hasRoom(dataType: DataType): Boolean = dataType match {
    case decimal: DecimalType => decimal.precision + 10 <= DecimalType.MAX_PRECISION
    case _ => true
  }
}

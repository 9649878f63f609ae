package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.objects.{AssertNotNull, StaticInvoke}
import org.apache.spark.sql.catalyst.optimizer.NormalizeNaNAndZero
import org.apache.spark.sql.execution.{ScalarSubquery => Subquery}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.{CalendarInterval, UTF8String}

/** Translates bound expressions into calls in Photic's Spark dialect.
  *
  * Where Photic's answer could differ for some values, the call is `$unsure` for those. That fails,
  * as an overflow does, and Spark then computes the expression for the batch.
  */
private[photic] object Expressions {

  /** From here on, a JVM before 19 may print a float with other digits than Photic does. */
  private val PlainFloatsBelow = 1e15

  /** The places within which that is the only difference. */
  private val PlainFloatPlaces = 8

  private val PrintsShortestFloats = Runtime.version().feature() >= 19

  def root(expression: Expression): JValue = expression match {
    case Alias(child, _) => root(child)
    // Within another expression, Spark might have to go on counting from where Photic is.
    case _: MonotonicallyIncreasingID => call("$row_id", expression)
    case _: SparkPartitionID => call("spark_partition_id", expression)
    case _ => part(expression)
  }

  private def part(e: Expression): JValue = e match {
    case column: BoundReference => obj("column" -> column.ordinal)
    case Literal(value, dataType) => literal(value, dataType)
    case subquery: Subquery => obj("parameter" -> Types.json(subquery.dataType))
    case _: Alias | _: TaggingExpression => part(e.children.head)
    case _: And => call("and", e, operands(e): _*)
    case _: Or => call("or", e, operands(e): _*)
    case Not(EqualTo(left, right)) => call("<>", e, part(left), part(right))
    case IsNotNull(child) => call("not", e, plain("isnull", part(child)))
    case _: If => call("case", e, e.children.map(part): _*)
    case CaseWhen(_, otherwise) =>
      val last = Option.when(otherwise.isEmpty)(literal(null, e.dataType))
      call("case", e, e.children.map(part) ++ last: _*)
    case In(value, list) => in(e, value, list)
    case InSet(value, set) => in(e, value, set.toSeq.map(Literal(_, value.dataType)))
    case cast: Cast => this.cast(cast)
    case _: CheckOverflowInTableInsert => part(e.children.head)
    case AssertNotNull(child, _) => required(child)
    case NormalizeNaNAndZero(child) =>
      call("+", e, part(child), part(Literal.default(child.dataType)))
    case _: UnscaledValue | _: MakeDecimal => call("$reinterpret", e, part(e.children.head))
    case sum: CheckOverflowInSum if sum.child.dataType == sum.dataType =>
      if (sum.nullOnOverflow) part(sum.child) else required(sum.child)
    case mean: DecimalDivideWithOverflowCheck =>
      call("$divide", e, required(mean.left), part(mean.right))
    case filter: BloomFilterMightContain => call("$might_contain", e, filter.children.map(part): _*)
    case round: RoundBase if Types.isFloat(e.dataType) =>
      val places = Some(round.right).collect { case Literal(places: Int, _) => places }
      byDigits(e, round.left, places.getOrElse(Int.MaxValue), function(e))
    case field: GetStructField =>
      call(".", e, part(field.child), part(Literal(field.ordinal.toString)))
    case struct: CreateNamedStruct =>
      val named = struct.valExprs.zipWithIndex.map { case (it, at) =>
        Seq(part(Literal(at.toString)), inner(it))
      }
      call("named_struct", e, named.flatten: _*)
    case DateAddYMInterval(date, Literal(months: Int, _)) =>
      call("add_months", e, part(date), part(Literal(months)))
    case add: DateAddInterval =>
      add.interval match {
        case Literal(span: CalendarInterval, _) if span.microseconds == 0 =>
          val moved = plain("add_months", part(add.start), part(Literal(span.months)))
          call("date_add", e, moved, part(Literal(span.days)))
        case _ => unsupported("Photic adds only constant days and months to a date")
      }
    case add: TimestampAddInterval =>
      add.interval match {
        case Literal(micros: Long, _: DayTimeIntervalType) =>
          val seconds = Literal(Decimal(micros, 18, 6), DecimalType(18, 6))
          val span = Seq.fill(3)(Literal(0)) :+ seconds
          call("+", e, part(add.start), plain("make_dt_interval", span.map(part): _*))
        case _ => unsupported("Photic adds only a constant day-time interval to a timestamp")
      }
    case padding: StaticInvoke if padding.functionName == "readSidePadding" =>
      val (text, length) = (validText(padding.arguments.head), part(padding.arguments.last))
      val padded = plain("rpad", text, length, part(Literal(" ")))
      call("case", e, plain("<", plain("length", text), length), padded, text)
    case _ => function(e)
  }

  private def function(e: Expression): JValue = {
    val function = Functions.of(e)
    val name = if (evalMode(e) == EvalMode.TRY) function.tryName else function.name
    val isNested = (e +: e.children).exists(it => Types.isNested(it.dataType))
    val argument = if (function.readsText) validText _ else if (isNested) inner _ else part _
    call(name, e, e.children.map(argument): _*)
  }

  /** A value as it is inside an array, a map or a struct, where strings are binary. */
  private def inner(e: Expression): JValue =
    part(if (e.dataType == StringType) Cast(e, BinaryType) else e)

  /** Spark has its own ways with bytes that are not UTF-8. */
  private def validText(e: Expression): JValue = e match {
    case Literal(text: UTF8String, _) if text.isValid => part(e)
    case _ if e.dataType == StringType => call("$text", e, part(e))
    case _ => part(e)
  }

  private def operands(e: Expression): Seq[JValue] =
    e.children.flatMap(it => if (it.getClass == e.getClass) operands(it) else Seq(part(it)))

  private def in(e: Expression, value: Expression, list: Seq[Expression]): JValue = {
    check(list.nonEmpty && !Types.isNested(value.dataType), "this IN is empty or has nested values")
    // Whether -0.0 is in a set that has 0.0 depends on how Spark holds the set.
    check(!(e.isInstanceOf[InSet] && Types.isFloat(value.dataType)), "this IN has many floats")
    call("in", e, (value +: list).map(part): _*)
  }

  private def cast(e: Cast): JValue = {
    val (from, to) = (e.child.dataType, e.dataType)
    def converted = {
      val name = if (evalMode(e) == EvalMode.TRY) "try_cast" else "cast"
      call(name, e, if (to == BinaryType) part(e.child) else validText(e.child))
    }
    if (DataType.equalsStructurally(from, to, ignoreNullability = true)) return part(e.child)
    check(!Types.isNested(from), "Photic does not cast nested values for Spark")
    to match {
      case StringType if Types.isFloat(from) =>
        check(PrintsShortestFloats, "before Java 19, Spark prints some floats with more digits")
        converted
      case decimal: DecimalType if Types.isFloat(from) =>
        byDigits(e, e.child, decimal.scale, converted)
      case _ => converted
    }
  }

  /** A `result` that Spark computes from the digits that Java prints for `float`. */
  private def byDigits(e: Expression, float: Expression, places: Int, result: JValue): JValue =
    if (PrintsShortestFloats) result
    else {
      check(places <= PlainFloatPlaces, "before Java 19, Spark sees more digits in some floats")
      val isLarge = plain(">=", plain("abs", part(float)), part(Literal(PlainFloatsBelow)))
      call("case", e, isLarge, unsure(e), result)
    }

  private def required(e: Expression): JValue = call("coalesce", e, part(e), unsure(e))

  private def unsure(e: Expression): JValue = call("$unsure", e)

  private def literal(value: Any, dataType: DataType): JValue = obj(
    "literal" -> Seq[JValue](
      Types.json(dataType),
      RowBuffer.base64(Seq(InternalRow(value)), Seq(dataType))
    )
  )

  /** A call that has the type, the mode and the time zone of `e`. */
  private def call(name: String, e: Expression, args: JValue*): JValue = {
    val zone = e match {
      case cast: Cast if !cast.needsTimeZone => None
      case aware: TimeZoneAwareExpression => Some(aware.zoneId.normalized.getId)
      case _ => None
    }
    obj(
      "call" -> obj(
        "name" -> name,
        "args" -> args,
        "type" -> Types.json(e.dataType),
        "is_ansi" -> (evalMode(e) != EvalMode.LEGACY),
        "zone" -> zone.map(id => if (id == "Z") "UTC" else id)
      )
    )
  }

  /** A call that stands for no expression of Spark's. */
  private def plain(name: String, args: JValue*): JValue =
    obj("call" -> obj("name" -> name, "args" -> args, "is_ansi" -> true))

  /** An expression keeps the mode that it was made in, as of a view, under one of several names. */
  def evalMode(e: Expression): EvalMode.Value = {
    def ansiIf(isSo: Boolean) = if (isSo) EvalMode.ANSI else EvalMode.LEGACY
    val own = e.productElementNames.zip(e.productIterator).collectFirst {
      case (_, context: NumericEvalContext) => context.evalMode
      case ("evalMode", mode: EvalMode.Value @unchecked) => mode
      case ("failOnError" | "ansiEnabled", fails: Boolean) => ansiIf(fails)
      case ("legacySizeOfNull", isLegacy: Boolean) => ansiIf(!isLegacy)
    }
    own.getOrElse(ansiIf(SQLConf.get.ansiEnabled))
  }
}

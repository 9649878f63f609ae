package org.apache.spark.sql.execution.photic

import scala.collection.mutable.ArrayBuffer

import org.json4s.JValue
import org.json4s.JsonDSL._
import org.json4s.jackson.JsonMethods.compact

import org.apache.spark.SparkContext
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.types.DataType

/** One step of a native plan, as `src/wire/steps.rs` reads it.
  *
  * @param expressions
  *   Its expressions as Spark would compute them, each over just the columns that it reads.
  * @param metrics
  *   Where its work is counted, by the names in [[Step.MetricNames]].
  */
final case class Step(
    json: String,
    expressions: Seq[Expression] = Nil,
    metrics: Map[String, SQLMetric] = Map.empty
)

object Step {
  val Rows = "numOutputRows"
  val Time = "nativeTime"
  val PeakMemory = "peakMemory"
  val Spilled = "spillSize"
  val Read = "bytesRead"

  /** In the order in which the library gives them. */
  val MetricNames: Seq[String] = Seq(Rows, Time, PeakMemory, Spilled, Read)

  def metrics(context: SparkContext, holdsRows: Boolean): Map[String, SQLMetric] = Map(
    Rows -> SQLMetrics.createMetric(context, "number of output rows"),
    Time -> SQLMetrics.createNanoTimingMetric(context, "time in Photic")
  ) ++ Seq(PeakMemory -> "peak memory", Spilled -> "spill size").collect {
    case (name, title) if holdsRows => name -> SQLMetrics.createSizeMetric(context, title)
  }

  /** The steps of one node, whose rows are those of the last. */
  def counted(steps: Seq[Step], metrics: Map[String, SQLMetric]): Seq[Step] =
    steps.init.map(_.copy(metrics = metrics - Rows)) :+ steps.last.copy(metrics = metrics)

  def of(kind: String, body: JValue): Step = Step(compact(obj(kind -> body)))

  /** A step whose `body` has expressions, which it writes with the [[Roots]] that it is given. */
  def over(kind: String)(body: Roots => JValue): Step = {
    val roots = new Roots
    of(kind, body(roots)).copy(expressions = roots.bound.toSeq)
  }

  def input(id: Int, format: String, types: Seq[DataType], hasEffects: Boolean = false): Step =
    of(
      "input",
      obj(
        "id" -> id,
        "format" -> format,
        "has_effects" -> hasEffects,
        "types" -> types.map(Types.json(_))
      )
    )

  def project(expressions: Seq[Expression], input: Seq[Attribute]): Step =
    over("project")(roots => expressions.map(roots(_, input)))

  def filter(conditions: Seq[Expression], input: Seq[Attribute]): Step =
    over("filter")(roots => conditions.map(roots(_, input)))

  def sort(order: Seq[SortOrder], input: Seq[Attribute], limit: Option[Int]): Step =
    over("sort")(roots => obj("keys" -> order.map(roots.sortKey(_, input)), "limit" -> limit))

  def limit(skip: Int, fetch: Option[Int]): Step =
    of("limit", obj("skip" -> skip, "fetch" -> fetch))

  def direction(order: SortOrder): JValue = obj(
    "descending" -> (order.direction == Descending),
    "nulls_first" -> (order.nullOrdering == NullsFirst)
  )

  /** Writes the whole expressions of a step, and keeps each for Spark to compute if Photic fails.
    */
  final class Roots {
    private[Step] val bound = ArrayBuffer.empty[Expression]

    def apply(expression: Expression, input: Seq[Attribute]): JValue = {
      val whole = BindReferences.bindReference(expression, input)
      val reads = whole.collect { case column: BoundReference => column.ordinal }.distinct
      bound += whole.transformUp { case column: BoundReference =>
        column.copy(ordinal = reads.indexOf(column.ordinal))
      }
      obj(
        "expr" -> Expressions.root(whole),
        "type" -> Types.json(whole.dataType),
        "id" -> (bound.size - 1),
        "reads" -> reads
      )
    }

    def sortKey(order: SortOrder, input: Seq[Attribute]): JValue =
      obj("key" -> apply(order.child, input), "direction" -> direction(order))
  }
}

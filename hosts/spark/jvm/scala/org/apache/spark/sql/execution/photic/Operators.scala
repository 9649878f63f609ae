package org.apache.spark.sql.execution.photic

import org.json4s.JsonDSL._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.aggregate.{
  HashAggregateExec,
  ObjectHashAggregateExec,
  SortAggregateExec
}
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.joins._
import org.apache.spark.sql.execution.window.{WindowExec, WindowGroupLimitExec}
import org.apache.spark.sql.types.{ArrayType, MapType, StructType}

/** What Photic runs in place of one of Spark's operators.
  *
  * @param blocks
  *   Whether it reads all of its input before it gives a row.
  * @param keepsOrder
  *   Whether its rows come in the order of its input's.
  */
final case class Operator(name: String, blocks: Boolean = false, keepsOrder: Boolean = false)

/** Translates the operators between scans and exchanges. */
private[photic] object Operators extends PredicateHelper {
  def of(node: SparkPlan): Option[Operator] = Some(node).collect {
    case _: ProjectExec => Operator("Project", keepsOrder = true)
    case _: FilterExec => Operator("Filter", keepsOrder = true)
    case _: GenerateExec => Operator("Generate", keepsOrder = true)
    case _: LocalLimitExec => Operator("LocalLimit", keepsOrder = true)
    case _: GlobalLimitExec => Operator("GlobalLimit", keepsOrder = true)
    case _: ExpandExec => Operator("Expand")
    case _: UnionExec => Operator("Union")
    case _: BroadcastHashJoinExec => Operator("BroadcastHashJoin")
    case _: BroadcastNestedLoopJoinExec => Operator("BroadcastNestedLoopJoin")
    case _: CartesianProductExec => Operator("CartesianProduct")
    case _: SortMergeJoinExec | _: ShuffledHashJoinExec =>
      Operator("ShuffledHashJoin", blocks = true)
    case _: HashAggregateExec | _: SortAggregateExec | _: ObjectHashAggregateExec =>
      Operator("HashAggregate", blocks = true)
    case _: SortExec => Operator("Sort", blocks = true)
    case _: TakeOrderedAndProjectExec => Operator("TopK", blocks = true)
    case _: WindowExec => Operator("Window", blocks = true)
    case _: WindowGroupLimitExec => Operator("WindowGroupLimit", blocks = true)
  }

  /** The steps that give a partition of `node` from one of each child's. */
  def steps(node: SparkPlan): Seq[Step] = {
    val input = node.children.head.output
    node match {
      case project: ProjectExec => Seq(Step.project(project.projectList, input))
      case filter: FilterExec => Seq(Step.filter(inSparksOrder(filter.condition), input))
      case generate: GenerateExec => unnest(generate)
      case limit: LocalLimitExec => Seq(Step.limit(0, Some(limit.limit)))
      case limit: GlobalLimitExec => Seq(range(limit.limit, limit.offset))
      case expand: ExpandExec =>
        check(expand.projections.flatten.forall(_.deterministic), "it numbers its rows")
        Seq(Step.over("expand")(roots => expand.projections.map(_.map(roots(_, input)))))
      case _: UnionExec => Seq(union(node.children.size))
      case join: BaseJoinExec => Seq(Joins.step(join))
      case aggregate: BaseAggregateExec => Aggregates.steps(aggregate)
      case sort: SortExec => Seq(Step.sort(sort.sortOrder, input, None))
      case top: TakeOrderedAndProjectExec =>
        Seq(best(top), range(top.limit, top.offset), Step.project(top.projectList, input))
      case window: WindowExec => Windows.steps(window)
      case limit: WindowGroupLimitExec => Windows.steps(limit)
      case _ => unsupported("Photic has no such operator")
    }
  }

  def union(inputs: Int): Step = Step.of("union", inputs)

  /** The first rows of a partition, among which are those of the whole result. */
  def best(top: TakeOrderedAndProjectExec): Step =
    Step.sort(top.sortOrder, top.child.output, Some(top.limit))

  /** Spark's limit counts the rows before the offset too, and is negative if there is none. */
  private def range(limit: Int, offset: Int): Step =
    Step.limit(offset, Option.when(limit >= 0)((limit - offset).max(0)))

  /** Spark tests a column for NULL just before the first condition that reads it. */
  private def inSparksOrder(condition: Expression): Seq[Expression] = {
    val (notNulls, others) = splitConjunctivePredicates(condition).partition {
      case IsNotNull(value) => !value.exists(it => it.children.nonEmpty && !it.nullIntolerant)
      case _ => false
    }
    def guards(other: Expression) = notNulls.filter(_.children.head match {
      case column: Attribute => other.references.contains(column)
      case _ => false
    })
    (others.flatMap(other => guards(other) :+ other) ++ notNulls).distinct
  }

  private def unnest(node: GenerateExec): Seq[Step] = {
    val (input, collection) = node.generator match {
      case _: ExplodeBase | _: Inline => (node.child.output, node.generator.children.head)
      case other => unsupported(s"Photic does not run ${other.prettyName}")
    }
    val size = Size(collection, legacySizeOfNull = false)
    val last = Subtract(size, Literal(1), EvalMode.LEGACY)
    val places = CaseWhen(
      Seq(GreaterThan(size, Literal(0)) -> Sequence(Literal(0), last, None, Some("UTC")))
    )
    val lists = Option.when(node.generator.isInstanceOf[PosExplode])(places).toSeq ++
      (if (collection.dataType.isInstanceOf[MapType])
         Seq(MapKeys(collection), MapValues(collection))
       else Seq(collection))
    val items =
      lists.map(it => AttributeReference("item", it.dataType.asInstanceOf[ArrayType].elementType)())
    val generated = (node.generator, items.head.dataType) match {
      case (_: Inline, struct: StructType) => struct.indices.map(GetStructField(items.head, _))
      case _ => items
    }
    Seq(
      Step.over("unnest")(roots =>
        obj("lists" -> lists.map(roots(_, input)), "outer" -> node.outer)
      ),
      Step.project(node.requiredChildOutput ++ generated, input ++ items)
    )
  }
}

package org.apache.spark.sql.execution.photic

import org.apache.spark.SparkContext
import org.apache.spark.sql.{ExtendedExplainGenerator, SparkSessionExtensions}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{ColumnarRule, SparkPlan}
import org.apache.spark.sql.execution.adaptive.{AdaptiveSparkPlanExec, AdaptiveSparkPlanHelper}
import org.apache.spark.sql.internal.{SQLConf, StaticSQLConf}

/** Adds [[PhoticRule]] to a session. */
final class PhoticExtensions extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit =
    extensions.injectColumnar { session =>
      new ColumnarRule {
        override def preColumnarTransitions: Rule[SparkPlan] = PhoticRule(session)
      }
    }
}

object PhoticExtensions {

  /** Has every session of `context` use Photic, beside the user's own extensions. */
  def install(context: SparkContext): Unit = Seq(
    StaticSQLConf.SPARK_SESSION_EXTENSIONS.key -> classOf[PhoticExtensions],
    SQLConf.EXTENDED_EXPLAIN_PROVIDERS.key -> classOf[PhoticExplain]
  ).foreach { case (key, added) =>
    val present = context.conf.get(key, "").split(",").map(_.trim).filter(_.nonEmpty)
    context.conf.set(key, (present :+ added.getName).distinct.mkString(","))
  }
}

/** Ends `EXPLAIN` with why nodes are left to Spark.
  *
  * An adaptive plan is converted a stage at a time as it runs. So before then, this also shows what
  * the plan would be if it stayed as it is.
  */
final class PhoticExplain extends ExtendedExplainGenerator with AdaptiveSparkPlanHelper {
  override def title: String = "native execution"

  override def generateExtendedInfo(plan: SparkPlan): String = {
    val expected = plan match {
      case adaptive: AdaptiveSparkPlanExec if !adaptive.isFinalPlan =>
        val planned = adaptive.executedPlan
        Some(PhoticRule(adaptive.context.session)(planned)).filterNot(_ eq planned)
      case _ => None
    }
    val reasons = collectWithSubqueries(expected.getOrElse(plan)) { case node =>
      node.getTagValue(PhoticRule.Reason).map(why => s"Fallback: ${node.nodeName.trim}: $why\n")
    }
    (expected.map(_.treeString) ++ reasons.flatten.distinct).mkString
  }
}

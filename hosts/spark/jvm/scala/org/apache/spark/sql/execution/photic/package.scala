package org.apache.spark.sql.execution

import org.json4s.{JField, JObject, JValue}

/** Photic under Spark. It is in Spark's own package, since an operator needs much that is private
  * there.
  *
  * [[PhoticRule]] replaces the nodes of each stage just before it runs. A replaced node still gives
  * an `RDD[InternalRow]`, so any of Spark's operators can read it. But that is a [[PhoticRDD]],
  * which can also describe itself as native [[Step]]s. One that reads another takes its steps in
  * place of its rows, and so neighbours fuse into one native plan a task, across unions and shuffle
  * reads too.
  */
package object photic {

  /** Leaves the node that is being translated to Spark. */
  private[photic] def unsupported(reason: String): Nothing = throw new Unsupported(reason)

  private[photic] def check(holds: Boolean, reason: => String): Unit =
    if (!holds) unsupported(reason)

  private[photic] def obj(fields: JField*): JValue = JObject(fields.toList)
}

package photic {
  private[photic] final class Unsupported(reason: String)
      extends RuntimeException(reason, null, false, false)
}

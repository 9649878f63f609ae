package org.apache.spark.sql.execution.photic

import org.apache.spark.{SparkContext, SparkEnv, TaskContext}
import org.apache.spark.internal.config
import org.apache.spark.memory.{MemoryConsumer, MemoryMode}

/** What a native plan holds, as Spark's memory manager counts it.
  *
  * It is counted in the off-heap pool if there is one. Otherwise it is counted in the heap's,
  * although it lies outside the heap.
  */
private[photic] final class TaskMemory(context: TaskContext, spillNatively: Long => Unit)
    extends MemoryConsumer(
      context.taskMemoryManager(),
      context.taskMemoryManager().getTungstenMemoryMode
    ) {

  /** Takes `bytes` more, or as many as there are, or gives them back. Returns the change. */
  def adjust(bytes: Long): Long =
    if (bytes > 0) acquireMemory(bytes)
    else {
      val freed = getUsed.min(-bytes)
      freeMemory(freed)
      -freed
    }

  /** The plan spills by itself when its own request is refused. */
  override def spill(bytes: Long, trigger: MemoryConsumer): Long = {
    val before = getUsed
    if (trigger ne this) spillNatively(bytes)
    (before - getUsed).max(0)
  }

  def close(): Unit = freeMemory(getUsed)
}

private[photic] object TaskMemory {

  /** The least that Photic's operators plan with. Spark may still grant less, and then they spill.
    */
  private val LeastShare = 16L << 20

  /** What Spark leaves a task when every slot of the executor is busy. */
  def share: Long = {
    val (conf, manager) = (SparkEnv.get.conf, SparkEnv.get.memoryManager)
    val pool = manager.synchronized {
      if (manager.tungstenMemoryMode == MemoryMode.OFF_HEAP)
        manager.maxOffHeapStorageMemory + manager.offHeapExecutionMemoryUsed
      else manager.maxOnHeapStorageMemory + manager.onHeapExecutionMemoryUsed
    }
    val cores = Some(SparkContext.numDriverCores(conf.get("spark.master", ""), conf))
      .filter(_ > 0 && conf.get("spark.master").startsWith("local"))
      .orElse(conf.getOption(config.EXECUTOR_CORES.key).map(_.toInt))
      .getOrElse(Runtime.getRuntime.availableProcessors)
    (pool / (cores / conf.get(config.CPUS_PER_TASK)).max(1)).max(LeastShare)
  }
}

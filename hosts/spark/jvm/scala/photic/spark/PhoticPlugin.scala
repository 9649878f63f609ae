package photic.spark

import java.util.{Collections, Map => JavaMap}

import org.apache.spark.SparkContext
import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, PluginContext, SparkPlugin}
import org.apache.spark.sql.execution.photic.PhoticExtensions

/** Runs what it can of every query in Photic: `spark.plugins=photic.spark.PhoticPlugin`. */
final class PhoticPlugin extends SparkPlugin {
  override def driverPlugin(): DriverPlugin = new DriverPlugin {
    override def init(context: SparkContext, plugin: PluginContext): JavaMap[String, String] = {
      PhoticExtensions.install(context)
      Collections.emptyMap()
    }
  }

  override def executorPlugin(): ExecutorPlugin = null
}

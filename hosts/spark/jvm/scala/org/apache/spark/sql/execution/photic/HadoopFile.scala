package org.apache.spark.sql.execution.photic

import scala.util.Using

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{LocalFileSystem, Path}
import org.apache.hadoop.fs.Options.OpenFileOptions._

/** A file that Photic reads through the session's own file system, and so with its credentials. */
private[photic] final class HadoopFile(path: Path, size: Long, conf: Configuration) {

  /** Found on the task's thread, which has its user and its class loader. */
  private val system = path.getFileSystem(conf)

  /** Where Photic can read it directly, unless Hadoop has checksums to verify it by. */
  def localPath: Option[String] = system match {
    case local: LocalFileSystem if !local.pathToFile(local.getChecksumFile(path)).exists =>
      Some(path.toUri.getPath)
    case _ => None
  }

  def read(offset: Long, length: Int): Array[Byte] = {
    // With the length known, opening an object takes no request.
    val opening = system
      .openFile(path)
      .opt(FS_OPTION_OPENFILE_LENGTH, size.toString)
      .opt(FS_OPTION_OPENFILE_READ_POLICY, FS_OPTION_OPENFILE_READ_POLICY_RANDOM)
    val bytes = new Array[Byte](length)
    Using.resource(opening.build().get())(_.readFully(offset, bytes))
    bytes
  }
}

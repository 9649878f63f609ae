package org.apache.spark.sql.execution.photic

import org.json4s.JValue
import org.json4s.JsonDSL._

import org.apache.spark.sql.execution.datasources.parquet.ParquetUtils
import org.apache.spark.sql.types._

/** The types that Photic holds, as `src/wire/types.rs` reads them. */
private[photic] object Types {
  def json(dataType: DataType, withIds: Boolean = false): JValue = dataType match {
    case NullType => "null"
    case BooleanType => "boolean"
    case ByteType => "byte"
    case ShortType => "short"
    case IntegerType => "int"
    case LongType => "long"
    case FloatType => "float"
    case DoubleType => "double"
    case decimal: DecimalType if decimal.scale >= 0 =>
      obj("decimal" -> Seq(decimal.precision, decimal.scale))
    // Other collations, CHAR and VARCHAR are not equal to this.
    case text if text == StringType => "string"
    case BinaryType => "binary"
    case DateType => "date"
    case TimestampType => "timestamp"
    case TimestampNTZType => "timestamp_ntz"
    case ArrayType(item, _) if item != NullType => obj("array" -> json(item, withIds))
    case MapType(key, value, _) if key != NullType =>
      obj("map" -> Seq(key, value).map(json(_, withIds)))
    case struct: StructType if struct.nonEmpty => obj("struct" -> struct.map(member(_, withIds)))
    case other => unsupported(s"Photic has no type ${other.sql}")
  }

  def member(field: StructField, withIds: Boolean): JValue = {
    val id = Option.when(withIds && ParquetUtils.hasFieldId(field))(ParquetUtils.getFieldId(field))
    obj("name" -> field.name, "id" -> id, "type" -> json(field.dataType, withIds))
  }

  def isNested(dataType: DataType): Boolean = dataType match {
    case _: ArrayType | _: MapType | _: StructType => true
    case _ => false
  }

  def isFloat(dataType: DataType): Boolean = dataType == FloatType || dataType == DoubleType
}

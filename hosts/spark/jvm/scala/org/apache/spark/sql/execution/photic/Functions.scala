package org.apache.spark.sql.execution.photic

import org.apache.spark.internal.config.ConfigEntry
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{IntegralType, NumericType}

/** The expressions that are a call of one of Photic's functions on their children, in order.
  *
  * Photic has many more functions. One is listed only if the tests find it the same as Spark's to
  * the last bit, which rules out trigonometry, for one.
  */
private[photic] object Functions {

  /** @param readsText Whether it takes its strings as characters, and not as bytes. */
  final case class Function(name: String, readsText: Boolean) {
    def tryName: String = TryNames.getOrElse(name, unsupported(s"Photic has no try_ form of $name"))
  }

  private val TryNames =
    Map(
      "+" -> "try_add",
      "-" -> "try_subtract",
      "*" -> "try_multiply",
      "/" -> "try_divide",
      "%" -> "try_mod"
    )

  /** These mean the same under every setting. Each is Spark's class and then Photic's name. */
  private val Operators = table(readsText = false)("""
    EqualTo =   EqualNullSafe <=>   LessThan <   LessThanOrEqual <=   GreaterThan >
    GreaterThanOrEqual >=   Not not   IsNull isnull   Coalesce coalesce
    Add +   Subtract -   Multiply *   Divide /   Remainder %   IntegralDivide div   Pmod pmod
    UnaryMinus negative   UnaryPositive positive   Abs abs   Greatest greatest   Least least
    BitwiseAnd &   BitwiseOr |   BitwiseXor ^   BitwiseNot ~
    ShiftLeft shiftleft   ShiftRight shiftright   ShiftRightUnsigned shiftrightunsigned
    IsNaN isnan   NaNvl nanvl   Sqrt sqrt   Signum signum   Rint rint   Ceil ceil   Floor floor
    Round round   BRound bround   Murmur3Hash hash   XxHash64 xxhash64
    StartsWith startswith   EndsWith endswith   Contains contains   Like like   Substring substring
    Concat concat   OctetLength octet_length   BitLength bit_length
    Year year   Quarter quarter   Month month   DayOfMonth day   DayOfYear dayofyear
    DayOfWeek dayofweek   WeekDay weekday   WeekOfYear weekofyear   Hour hour   Minute minute
    Second second   DateAdd date_add   DateSub date_sub   DateDiff datediff   AddMonths add_months
    LastDay last_day   UnixDate unix_date   DateFromUnixDate date_from_unix_date
    UnixSeconds unix_seconds   UnixMillis unix_millis   UnixMicros unix_micros
    MicrosToTimestamp timestamp_micros   MillisToTimestamp timestamp_millis
    GetArrayItem []   GetMapValue []   Size size   MapKeys map_keys   MapValues map_values
  """)

  private val Others = table(readsText = false)("""
    BitwiseCount bit_count   Factorial factorial   Hex hex   Bin bin   Chr char   StringSpace space
    Md5 md5   Sha1 sha1   Sha2 sha2   Crc32 crc32   MakeDate make_date   MonthsBetween months_between
    CreateArray array   ElementAt element_at   ArrayContains array_contains   ArrayMin array_min
    ArrayMax array_max   SortArray sort_array   Slice slice   Flatten flatten   Sequence sequence
    ArrayPosition array_position   ArrayRemove array_remove   ArrayRepeat array_repeat
  """) ++ table(readsText = true)("""
    Upper upper   Lower lower   InitCap initcap   Length length   Ascii ascii   Reverse reverse
    StringTrim btrim   StringTrimLeft ltrim   StringTrimRight rtrim   StringLPad lpad   StringRPad rpad
    StringReplace replace   StringTranslate translate   StringRepeat repeat   ConcatWs concat_ws
    StringInstr instr   StringLocate locate   SubstringIndex substring_index   StringSplit split
    FindInSet find_in_set   Levenshtein levenshtein   SoundEx soundex
    RLike regexp_like   RegExpExtract regexp_extract   RegExpExtractAll regexp_extract_all
    RegExpReplace regexp_replace   GetJsonObject get_json_object
    TruncDate trunc   TruncTimestamp date_trunc   NextDay next_day   DateFormatClass date_format
    FromUnixTime from_unixtime   UnixTimestamp unix_timestamp   ToUnixTimestamp unix_timestamp
    FromUTCTimestamp from_utc_timestamp   ToUTCTimestamp to_utc_timestamp
  """)

  private def table(readsText: Boolean)(pairs: String): Map[String, Function] = {
    val prefix = classOf[Add].getPackageName
    val each = pairs.trim.split("\\s+").grouped(2)
    each.map(pair => s"$prefix.${pair(0)}" -> Function(pair(1), readsText)).toMap
  }

  def of(e: Expression): Function = {
    val isUsual = e match {
      // Photic takes any character after an escape, and Spark only these three.
      case like: Like =>
        val pattern = Some(like.right).collect { case Literal(text, _) => String.valueOf(text) }
        like.escapeChar == '\\' && pattern.exists(!_.replaceAll("""\\[\\%_]""", "").contains('\\'))
      case hash: Murmur3Hash => hash.seed == 42
      case hash: XxHash64 => hash.seed == 42
      case element: ElementAt => element.defaultValueOutOfBound.isEmpty
      // Photic's take their two arguments in the other order.
      case _: StringTrimLeft | _: StringTrimRight => e.children.size == 1
      // Without ANSI mode, a wrong pattern in a column is NULL to Photic and an error to Spark.
      case _: DateFormatClass | _: FromUnixTime | _: ToTimestamp => e.children(1).foldable
      case _: Sequence => e.children.forall(_.dataType.isInstanceOf[IntegralType])
      case _ => true
    }
    check(isUsual, s"Photic has no such form of ${e.prettyName}")
    val listed = Operators.get(e.getClass.getName).orElse(Others.get(e.getClass.getName))
    val function = listed.getOrElse(unsupported(s"Photic does not run ${name(e)}"))
    e match {
      // These count characters.
      case _: Substring => function.copy(readsText = true)
      case like: Like =>
        function.copy(readsText = like.right.toString.contains('_'))
      case _ => function
    }
  }

  private def name(e: Expression): String = e match {
    case call: objects.StaticInvoke => call.functionName
    case _: ScalaUDF => "a UDF"
    case _ => e.prettyName
  }

  /** Photic has the meanings that functions have under Spark's default settings. */
  def checkSettings(e: Expression): Unit = {
    val mayDiffer = e match {
      case cast: Cast => !Seq(cast.child, cast).forall(_.dataType.isInstanceOf[NumericType])
      case _ => Others.contains(e.getClass.getName)
    }
    if (mayDiffer)
      for ((key, value) <- SQLConf.get.getAllConfs if Meanings.exists(key.startsWith)) {
        val default = Option(ConfigEntry.findEntry(key)).map(_.defaultValueString)
        check(default.forall(value.equalsIgnoreCase), s"$key may change what ${e.prettyName} means")
      }
  }

  private val Meanings = Seq("spark.sql.legacy.", "spark.sql.icu.", "spark.sql.function.")
}

"""Small Parquet tables with NULLs, repeated keys and a column of every type."""

COLUMNS = """
    id,
    if(id % 11 = 0, null, int(id * 7 % {keys})) k,
    if(id % 7 = 0, null, bigint(id * id % 1000 - 300)) n,
    if(id % 5 = 0, null, concat(repeat('long text é ', int(id % 3)), id % 13)) s,
    if(id % 9 = 0, null, cast(id * 37 % 5000 / 8 - 100 as decimal(9, 3))) d,
    if(id % 8 = 0, null, cast(id % 97 - 50 as decimal(38, 4)) * 1234567890123456789) w,
    case id % 31 when 0 then null when 1 then -0d else id % 64 / 4 - 3 end f,
    if(id % 6 = 0, null, date '2024-01-01' + int(id * 3 % 400)) day,
    if(id % 10 = 0, null, timestamp_seconds(1700000000 + id * 7919 % 900000)) at,
    if(id % 4 = 0, null, id % 3 = 0) b,
    tinyint(id % 100 - 50) t,
    if(id % 12 = 0, null, slice(array(int(id % 5), null, 3, -1), 1, int(id % 5))) a,
    if(id % 13 = 0, null, named_struct('x', int(id % 4), 'y', array(string(id % 3)))) r,
    if(id % 14 = 0, null, map(string(id % 3), cast(id as decimal(25, 2)), 'z', null)) m
"""

SIZES = {"big": (9000, 200, 3), "small": (300, 260, 2), "tiny": (12, 5, 1)}


def make(spark, folder):
    for name, (rows, keys, files) in SIZES.items():
        frame = spark.sql(f"select {COLUMNS.format(keys=keys)} from range(0, {rows}, 1, {files})")
        frame.write.parquet(str(folder / name))
        spark.read.parquet(str(folder / name)).createOrReplaceTempView(name)

// Ingests four rows into a warehouse, and queries them with a parameter. It needs only ADBC's
// header, since a program that links the driver can do without a driver manager.
//
//     cc -I FOLDER_OF_ADBC_H sales.c -L target/release -l photic_adbc -o sales
//     LD_LIBRARY_PATH=target/release ./sales lake

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <adbc.h>

AdbcStatusCode AdbcDriverPhoticInit(int version, void *driver, struct AdbcError *error);

static struct AdbcDriver driver;
static struct AdbcError error = ADBC_ERROR_INIT;

static void fail(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(AdbcStatusCode status) {
    if (status != ADBC_STATUS_OK) {
        fail(error.message);
    }
}

// All that this program binds is static, so there is nothing to free.
static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

// A column of BIGINT with no NULLs, in Arrow's C data interface.
struct Column {
    const char *name;
    const int64_t *values;
    const void *buffers[2];
    struct ArrowSchema schema;
    struct ArrowArray array;
};

enum { MAX_COLUMNS = 2 };

struct Batch {
    int64_t rows;
    int64_t width;
    struct Column columns[MAX_COLUMNS];
    struct ArrowSchema *schemas[MAX_COLUMNS];
    struct ArrowArray *arrays[MAX_COLUMNS];
    const void *buffers[1];
};

static void bind_batch(struct AdbcStatement *statement, struct Batch *batch) {
    for (int64_t at = 0; at < batch->width; at++) {
        struct Column *column = &batch->columns[at];
        column->buffers[1] = column->values;
        column->schema = (struct ArrowSchema){
            .format = "l",
            .name = column->name,
            .release = release_schema,
        };
        column->array = (struct ArrowArray){
            .length = batch->rows,
            .n_buffers = 2,
            .buffers = column->buffers,
            .release = release_array,
        };
        batch->schemas[at] = &column->schema;
        batch->arrays[at] = &column->array;
    }
    struct ArrowSchema schema = {
        .format = "+s",
        .n_children = batch->width,
        .children = batch->schemas,
        .release = release_schema,
    };
    struct ArrowArray array = {
        .length = batch->rows,
        .n_buffers = 1,
        .buffers = batch->buffers,
        .n_children = batch->width,
        .children = batch->arrays,
        .release = release_array,
    };
    check(driver.StatementBind(statement, &array, &schema, &error));
}

static void ingest(struct AdbcStatement *statement) {
    static const int64_t stores[] = {1, 2, 1, 2};
    static const int64_t amounts[] = {30, 5, 12, 70};
    static struct Batch sales = {
        .rows = 4,
        .width = 2,
        .columns = {{.name = "store", .values = stores}, {.name = "amount", .values = amounts}},
    };
    check(driver.StatementSetOption(statement, ADBC_INGEST_OPTION_TARGET_TABLE, "sales", &error));
    check(driver.StatementSetOption(statement, ADBC_INGEST_OPTION_MODE,
                                    ADBC_INGEST_OPTION_MODE_CREATE_APPEND, &error));
    bind_batch(statement, &sales);
    int64_t rows;
    check(driver.StatementExecuteQuery(statement, NULL, &rows, &error));
    printf("ingested %" PRId64 " rows\n", rows);
}

static int64_t value_at(const struct ArrowArray *batch, int column, int64_t row) {
    const struct ArrowArray *array = batch->children[column];
    const int64_t *values = array->buffers[1];
    return values[batch->offset + array->offset + row];
}

static void query(struct AdbcStatement *statement) {
    static const int64_t least[] = {10};
    static struct Batch parameters = {
        .rows = 1,
        .width = 1,
        .columns = {{.name = "least", .values = least}},
    };
    const char *sql = "SELECT store, sum(amount) FROM sales WHERE amount >= ? "
                      "GROUP BY store ORDER BY store";
    check(driver.StatementSetSqlQuery(statement, sql, &error));
    bind_batch(statement, &parameters);
    struct ArrowArrayStream stream;
    check(driver.StatementExecuteQuery(statement, &stream, NULL, &error));
    for (;;) {
        struct ArrowArray batch;
        if (stream.get_next(&stream, &batch) != 0) {
            fail(stream.get_last_error(&stream));
        }
        if (batch.release == NULL) {
            break;
        }
        for (int64_t row = 0; row < batch.length; row++) {
            printf("store %" PRId64 " sold %" PRId64 "\n", value_at(&batch, 0, row),
                   value_at(&batch, 1, row));
        }
        batch.release(&batch);
    }
    stream.release(&stream);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fail("there is no warehouse; give its folder as the one argument");
    }
    struct AdbcDatabase database = {0};
    struct AdbcConnection connection = {0};
    struct AdbcStatement statement = {0};
    check(AdbcDriverPhoticInit(ADBC_VERSION_1_1_0, &driver, &error));
    check(driver.DatabaseNew(&database, &error));
    check(driver.DatabaseSetOption(&database, "uri", argv[1], &error));
    check(driver.DatabaseInit(&database, &error));
    check(driver.ConnectionNew(&connection, &error));
    check(driver.ConnectionInit(&connection, &database, &error));
    check(driver.StatementNew(&connection, &statement, &error));

    ingest(&statement);
    query(&statement);

    check(driver.StatementRelease(&statement, &error));
    check(driver.ConnectionRelease(&connection, &error));
    check(driver.DatabaseRelease(&database, &error));
    return EXIT_SUCCESS;
}

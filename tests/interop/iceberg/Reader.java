import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.ContentScanTask;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.hadoop.HadoopTables;

/** Keeps the table in one folder open, and answers each line of input with a line after "> ". */
public class Reader {
    private static Table table;

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println("> " + answer(arguments[0], line.split(" ")));
            } catch (RuntimeException error) {
                System.out.println("> " + error);
            }
        }
    }

    private static String answer(String folder, String[] words) {
        if (words[0].equals("open")) {
            table = new HadoopTables(new Configuration()).load(folder);
            return "";
        }
        table.refresh();
        var rows = IcebergGenerics.read(table);
        if (words[0].equals("rows")) {
            return sorted(rows.build(), row -> row.getField("id"));
        }
        // The others are about what came after a version of Delta's.
        var file = folder + "/metadata/v" + words[1] + ".metadata.json";
        long start = new HadoopTables(new Configuration()).load(file).currentSnapshot().snapshotId();
        if (words[0].equals("appended")) {
            return sorted(rows.appendsAfter(start).build(), row -> row.getField("id"));
        }
        var files = table.newIncrementalChangelogScan().fromSnapshotExclusive(start).planFiles();
        return sorted(files, it -> it.operation() + " " + ((ContentScanTask<?>) it).file().recordCount());
    }

    private static <T> String sorted(Iterable<T> items, Function<T, Object> text) {
        var texts = StreamSupport.stream(items.spliterator(), false).map(text).map(String::valueOf);
        return texts.sorted().collect(Collectors.joining(" "));
    }
}

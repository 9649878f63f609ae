package photic.spark;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** The native library's entry points, which `src/entry.rs` defines. */
public final class Native {
  private Native() {}

  static {
    String platform = System.getProperty("os.arch") + "/" + System.mapLibraryName("photic_spark");
    try (InputStream library = Native.class.getResourceAsStream(platform)) {
      if (library == null) {
        throw new UnsatisfiedLinkError(
            "Photic's jar has no " + platform + "; run hosts/spark/build on such a machine");
      }
      Path copy = Files.createTempFile("photic", null);
      try {
        Files.copy(library, copy, StandardCopyOption.REPLACE_EXISTING);
        System.load(copy.toString());
      } finally {
        Files.delete(copy);
      }
    } catch (IOException cause) {
      throw new UncheckedIOException("cannot unpack Photic's library to java.io.tmpdir", cause);
    }
  }

  /** Throws if Photic cannot run these steps, and else says whether an expression can fail. */
  public static native boolean check(byte[] steps) throws IOException;

  /** Returns the handle of a new run, which must be closed. */
  public static native long start(Object task, byte[] request) throws IOException;

  /** The next buffer of the result, or null at its end. */
  public static native byte[] next(long handle) throws IOException;

  /** Frees about this many bytes, if it can. */
  public static native void spill(long handle, long bytes) throws IOException;

  /** Frees all that the run holds, and returns the metrics of its steps. */
  public static native long[] close(long handle);

  /** How many runs are open in this process. */
  public static native long running();
}

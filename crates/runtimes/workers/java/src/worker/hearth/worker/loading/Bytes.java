package hearth.worker.loading;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

/** Looks into a class file without parsing it. */
public final class Bytes {
  private Bytes() {}

  /** True of every class that refers to {@code name}, which is written with slashes. */
  public static boolean hold(byte[] classFile, String name) {
    return new String(classFile, ISO_8859_1).contains(name);
  }
}

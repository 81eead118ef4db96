package hearth.build;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Reads jars as the worker will. */
final class Jars {
  private static final Pattern CLASS =
      Pattern.compile("(?:BOOT-INF/classes/|META-INF/versions/\\d+/)?(.*)\\.class");
  private static final Pattern LIBRARY = Pattern.compile("(?:BOOT-INF/)?lib/.*\\.jar");

  private Jars() {}

  /** The names, with slashes, of its classes and those of the libraries in it. */
  static Set<String> classesOf(Path jar) throws IOException {
    Set<String> names = new HashSet<>();
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      for (ZipEntry entry : zip.stream().toList()) {
        Matcher named = CLASS.matcher(entry.getName());
        if (named.matches()) {
          names.add(named.group(1));
        } else if (LIBRARY.matcher(entry.getName()).matches()) {
          names.addAll(classesOfLibrary(zip, entry));
        }
      }
    }
    return names;
  }

  private static Set<String> classesOfLibrary(ZipFile zip, ZipEntry library) throws IOException {
    Path copy = Files.createTempFile("library", ".jar");
    try (InputStream content = zip.getInputStream(library)) {
      Files.copy(content, copy, StandardCopyOption.REPLACE_EXISTING);
      return classesOf(copy);
    } finally {
      Files.delete(copy);
    }
  }
}

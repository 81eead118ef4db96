package hearth.build;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** The classes that Maven compiled in all modules of a project, by name. */
record OwnClasses(Map<String, ClassFile> all) {
  private static final String FUNCTION = "io/fission/Function";

  static OwnClasses in(Path project) throws IOException {
    Map<String, ClassFile> all = new TreeMap<>();
    for (Path file : Folders.find(project, ".class")) {
      boolean isOutput = ("/" + project.relativize(file)).contains("/target/classes/");
      if (isOutput && !file.endsWith("module-info.class")) {
        ClassFile parsed = ClassFile.parse(Files.readAllBytes(file));
        all.put(parsed.name(), parsed);
      }
    }
    return new OwnClasses(all);
  }

  /** The shade plugin may have renamed the libraries that they use. */
  OwnClasses asPackedIn(Path jar) throws IOException {
    Map<String, ClassFile> packed = new TreeMap<>(all);
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      for (String name : all.keySet()) {
        ZipEntry entry = zip.getEntry(name + ".class");
        if (entry != null) {
          packed.put(name, ClassFile.parse(zip.getInputStream(entry).readAllBytes()));
        }
      }
    }
    return new OwnClasses(packed);
  }

  /** Those among {@code names} that an entrypoint could name. */
  List<String> functionsAmong(Set<String> names) {
    return all.values().stream()
        .filter(it -> names.contains(it.name()) && !it.isAbstract() && isFunction(it.name()))
        .map(ClassFile::name)
        .toList();
  }

  private boolean isFunction(String name) {
    return name.equals(FUNCTION)
        || all.containsKey(name) && all.get(name).parents().stream().anyMatch(this::isFunction);
  }

  /**
   * The classes that the functions need and that are neither present nor in the JDK, each with one
   * that uses it. Libraries are not followed, since many refer to others that are optional.
   */
  SortedMap<String, String> missingFrom(Set<String> present) {
    SortedMap<String, String> missing = new TreeMap<>();
    Deque<String> waiting = new ArrayDeque<>(functionsAmong(present));
    Set<String> seen = new HashSet<>(waiting);
    while (!waiting.isEmpty()) {
      String user = waiting.remove();
      for (String needed : all.get(user).needs()) {
        if (!present.contains(needed) && !isInJdk(needed)) {
          missing.putIfAbsent(needed, user);
        } else if (all.containsKey(needed) && seen.add(needed)) {
          waiting.add(needed);
        }
      }
    }
    return missing;
  }

  private static boolean isInJdk(String name) {
    return ClassLoader.getSystemResource(name + ".class") != null;
  }
}

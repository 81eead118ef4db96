package hearth.worker.loading;

import hearth.worker.frames.Failure;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.zip.ZipException;

/** Finds the classes in a function's code: a jar or a folder, either of which may hold jars. */
final class ClassPath {
  private static final String BOOT_CLASSES = "BOOT-INF/classes/";
  private static final List<String> LIBRARY_FOLDERS = List.of("lib/", "BOOT-INF/lib/");

  private final List<Root> roots = new ArrayList<>();

  private ClassPath() {}

  static List<Root> of(Path code) throws IOException, Failure {
    ClassPath path = new ClassPath();
    if (Files.isDirectory(code)) {
      path.addFolder(code);
    } else {
      path.addApplication(code.toFile());
    }
    return path.roots;
  }

  private void addFolder(Path folder) throws IOException, Failure {
    File[] files = list(folder);
    // A build's result that was zipped again may have lost its extension.
    if (files.length == 1 && files[0].isFile() && !files[0].getName().contains(".")) {
      addApplication(files[0]);
      return;
    }
    Path bootClasses = folder.resolve(BOOT_CLASSES);
    roots.add(new Root.Folder(bootClasses.toFile().isDirectory() ? bootClasses : folder));
    for (File file : files) {
      if (isJar(file)) {
        addApplication(file);
      }
    }
    for (String libraries : LIBRARY_FOLDERS) {
      for (File file : list(folder.resolve(libraries))) {
        if (isJar(file)) {
          roots.add(new Root.Jar(open(file), ""));
        }
      }
    }
  }

  private void addApplication(File file) throws IOException, Failure {
    JarFile jar = open(file);
    roots.add(new Root.Jar(jar, jar.getEntry(BOOT_CLASSES) == null ? "" : BOOT_CLASSES));
    for (String libraries : LIBRARY_FOLDERS) {
      // Going through a large jar's entries takes longer than all the rest.
      if (jar.getEntry(libraries) != null) {
        for (JarEntry entry : jar.stream().toList()) {
          if (entry.getName().startsWith(libraries) && entry.getName().endsWith(".jar")) {
            roots.add(new Root.Jar(open(extract(jar, entry)), ""));
          }
        }
      }
    }
  }

  /** The JDK reads a jar only from a file. */
  private static File extract(JarFile jar, JarEntry entry) throws IOException {
    // Files.createTempDirectory would first have to seed a SecureRandom.
    Path folder = Path.of(System.getProperty("java.io.tmpdir"), ".jars-" + System.nanoTime());
    Path copy = Files.createDirectory(folder).resolve(new File(entry.getName()).getName());
    try (InputStream content = jar.getInputStream(entry)) {
      Files.copy(content, copy);
    }
    return copy.toFile();
  }

  private static JarFile open(File file) throws IOException, Failure {
    try {
      return new JarFile(file, false, JarFile.OPEN_READ, JarFile.runtimeVersion());
    } catch (ZipException error) {
      throw new Failure(
          file.getName()
              + " is not a jar ("
              + error.getMessage()
              + "); source must be built, so give it as a Package's source and not its deployment");
    }
  }

  private static boolean isJar(File file) {
    return file.getName().endsWith(".jar") && file.isFile();
  }

  private static File[] list(Path folder) {
    File[] files = folder.toFile().listFiles();
    if (files == null) {
      return new File[0];
    }
    Arrays.sort(files);
    return files;
  }
}

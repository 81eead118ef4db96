package hearth.build;

import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.HashSet;
import java.util.Set;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/** Writes a jar with no compression, which is the quickest to load. The first of a name stays. */
final class JarWriter implements Closeable {
  private static final LocalDateTime FIXED_TIME = LocalDateTime.of(2000, 1, 1, 0, 0);

  private final ZipOutputStream zip;
  private final Set<String> names = new HashSet<>();

  JarWriter(Path file) throws IOException {
    zip = new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(file)));
  }

  void addFile(String name, Path file) throws IOException {
    add(name, Files.readAllBytes(file));
  }

  /** The worker puts the jars in lib/ on the class path. */
  void addLibrary(Path jar) throws IOException {
    String name = jar.getFileName().toString();
    for (int copy = 2; names.contains("lib/" + name); copy++) {
      name = copy + "-" + jar.getFileName();
    }
    addFile("lib/" + name, jar);
  }

  void addFolder(Path folder) throws IOException {
    for (Path file : Folders.find(folder, "")) {
      addFile(folder.relativize(file).toString(), file);
    }
  }

  void addEntriesOf(Path jar) throws IOException {
    try (ZipFile other = new ZipFile(jar.toFile())) {
      for (ZipEntry entry : other.stream().toList()) {
        try (InputStream content = other.getInputStream(entry)) {
          add(entry.getName(), content.readAllBytes());
        }
      }
    }
  }

  private void add(String name, byte[] content) throws IOException {
    if (!names.add(name)) {
      return;
    }
    int endOfParent = name.lastIndexOf('/', name.length() - 2) + 1;
    if (endOfParent > 0) {
      add(name.substring(0, endOfParent), new byte[0]);
    }
    CRC32 sum = new CRC32();
    sum.update(content);
    ZipEntry entry = new ZipEntry(name);
    entry.setMethod(ZipEntry.STORED);
    entry.setSize(content.length);
    entry.setCrc(sum.getValue());
    entry.setTimeLocal(FIXED_TIME);
    zip.putNextEntry(entry);
    zip.write(content);
  }

  @Override
  public void close() throws IOException {
    zip.close();
  }
}

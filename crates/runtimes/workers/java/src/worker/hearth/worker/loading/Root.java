package hearth.worker.loading;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.stream.Stream;

/** An element of a class path. Files in it are named with forward slashes. */
sealed interface Root {
  URL url() throws IOException;

  boolean has(String name);

  byte[] read(String name) throws IOException;

  List<String> names() throws IOException;

  /** Null if there is none. */
  Manifest manifest() throws IOException;

  record Folder(Path path) implements Root {
    @Override
    public URL url() throws IOException {
      return path.toUri().toURL();
    }

    @Override
    public boolean has(String name) {
      return path.resolve(name).toFile().isFile();
    }

    @Override
    public byte[] read(String name) throws IOException {
      return Files.readAllBytes(path.resolve(name));
    }

    @Override
    public List<String> names() throws IOException {
      try (Stream<Path> files = Files.walk(path)) {
        return files.map(file -> path.relativize(file).toString()).toList();
      }
    }

    @Override
    public Manifest manifest() throws IOException {
      if (!has(JarFile.MANIFEST_NAME)) {
        return null;
      }
      try (InputStream text = Files.newInputStream(path.resolve(JarFile.MANIFEST_NAME))) {
        return new Manifest(text);
      }
    }
  }

  /** The whole jar, or the folder {@code prefix} in it. */
  record Jar(JarFile file, String prefix) implements Root {
    @Override
    public URL url() throws IOException {
      URI uri = Path.of(file.getName()).toUri();
      return (prefix.isEmpty() ? uri : URI.create("jar:" + uri + "!/" + prefix)).toURL();
    }

    @Override
    public boolean has(String name) {
      return file.getJarEntry(prefix + name) != null;
    }

    @Override
    public byte[] read(String name) throws IOException {
      try (InputStream content = file.getInputStream(file.getJarEntry(prefix + name))) {
        return content.readAllBytes();
      }
    }

    @Override
    public List<String> names() {
      return file.stream()
          .map(JarEntry::getName)
          .filter(name -> name.startsWith(prefix))
          .map(name -> name.substring(prefix.length()))
          .toList();
    }

    @Override
    public Manifest manifest() throws IOException {
      return file.getManifest();
    }
  }
}

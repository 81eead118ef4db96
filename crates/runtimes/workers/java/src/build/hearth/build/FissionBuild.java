package hearth.build;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** Makes one jar, since an Environment with keeparchive can take nothing else. */
record FissionBuild(Path libraries, Path source, List<String> forMaven) {
  void writeJar(Path result) throws IOException, InterruptedException, BuildFailure {
    if (!Files.isDirectory(source)) {
      fromFile(result);
    } else if (Files.exists(source.resolve("pom.xml"))) {
      Maven maven = new Maven(source, forMaven, UnaryOperator.identity());
      new MavenJar(maven, offeredJars()).write(result);
    } else {
      withJavac(new Project(source), result);
    }
  }

  private void fromFile(Path result) throws IOException, BuildFailure {
    if (isZip(source)) {
      Files.copy(source, result);
      return;
    }
    Path classes = Javac.compile(source, List.of(source), offeredJars());
    try (JarWriter jar = new JarWriter(result)) {
      jar.addFolder(classes);
    }
  }

  private void withJavac(Project project, Path result) throws IOException, BuildFailure {
    project.requireCode();
    project.noteGradle();
    List<Path> files = project.files("");
    List<Path> jars = project.files(".jar");
    if (files.size() == 1 && jars.size() == 1) {
      Files.copy(jars.get(0), result);
      return;
    }
    List<Path> classPath = new ArrayList<>(List.of(source));
    classPath.addAll(jars);
    classPath.addAll(offeredJars());
    Path classes = Javac.compile(source, project.files(".java"), classPath);
    try (JarWriter jar = new JarWriter(result)) {
      jar.addFolder(classes);
      for (Path file : files) {
        if (jars.contains(file)) {
          jar.addLibrary(file);
        } else if (!file.toString().endsWith(".java")) {
          jar.addFile(project.placeOf(file), file);
        }
      }
    }
  }

  private static boolean isZip(Path file) throws IOException {
    try (ZipFile zip = new ZipFile(file.toFile())) {
      return zip.size() > 0;
    } catch (ZipException text) {
      return false;
    }
  }

  private List<Path> offeredJars() throws IOException {
    return Folders.find(libraries.resolve("fission"), ".jar");
  }
}

package hearth.build;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** Makes one jar, since an Environment with keeparchive can take nothing else. */
record FissionBuild(Path libraries, Path source, List<String> forMaven) {
  private static final Pattern BY_PRODUCT =
      Pattern.compile("original-.*|.*-(sources|javadoc|tests)\\.jar");

  void writeJar(Path result) throws IOException, InterruptedException, BuildFailure {
    if (!Files.isDirectory(source)) {
      fromFile(result);
    } else if (Files.exists(source.resolve("pom.xml"))) {
      withMaven(result);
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

  private void withMaven(Path result) throws IOException, InterruptedException, BuildFailure {
    Maven maven = new Maven(source, forMaven, UnaryOperator.identity());
    maven.build();
    List<Path> made =
        Folders.find(source, ".jar").stream()
            .filter(jar -> jar.getParent().endsWith("target"))
            .toList();
    Path main = mainJar(made);
    if (isComplete(main)) {
      Files.copy(main, result);
      return;
    }
    if (!main.getParent().equals(maven.target())) {
      throw new BuildFailure(
          "no module makes a jar with its dependencies; use maven-assembly-plugin in the"
              + " function's");
    }
    maven.run(Maven.COPY_DEPENDENCIES, "-DincludeScope=runtime");
    try (JarWriter jar = new JarWriter(result)) {
      jar.addEntriesOf(main);
      for (Path dependency : maven.dependencies()) {
        jar.addLibrary(dependency);
      }
    }
  }

  private Path mainJar(List<Path> made) throws IOException, BuildFailure {
    List<Path> jars = new ArrayList<>();
    List<Path> complete = new ArrayList<>();
    for (Path jar : made) {
      if (!BY_PRODUCT.matcher(jar.getFileName().toString()).matches()) {
        (isComplete(jar) ? complete : jars).add(jar);
      }
    }
    if (complete.stream().map(Path::getParent).distinct().count() > 1) {
      throw new BuildFailure(
          "several modules make a jar with its dependencies, %s; choose with `build -pl MODULE -am`"
              .formatted(complete.stream().map(source::relativize).toList()));
    }
    return (complete.isEmpty() ? jars : complete)
        .stream()
            .max(Comparator.comparingLong(jar -> jar.toFile().length()))
            .orElseThrow(() -> new BuildFailure("Maven made no jar; set packaging to jar"));
  }

  /** Whether the assembly plugin, the shade plugin or Spring Boot's made it. */
  private static boolean isComplete(Path jar) throws IOException {
    String name = jar.getFileName().toString();
    if (name.endsWith("with-dependencies.jar")
        || name.endsWith("-shaded.jar")
        || Files.exists(jar.resolveSibling("original-" + name))) {
      return true;
    }
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      return zip.getEntry("BOOT-INF/classes/") != null;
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

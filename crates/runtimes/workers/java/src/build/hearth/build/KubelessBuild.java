package hearth.build;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Makes /kubeless: the source, with its classes beside it and its dependencies in lib/. */
record KubelessBuild(Path libraries, Path source, List<String> forMaven) {
  /** Where Maven finds loose sources. It is left out of messages. */
  private static final String LOOSE = "src/main/java/loose/";

  void writeFolder(Path result) throws IOException, InterruptedException, BuildFailure {
    Folders.copyAll(source, result);
    Project project = new Project(source);
    Path pom = source.resolve("pom.xml");
    if (pom.toFile().length() > 0) {
      withMaven(project, result);
    } else if (usesVertx(project)) {
      Files.write(pom, Resources.read("vertx.pom"));
      withMaven(project, result);
    } else {
      withJavac(project, result);
    }
  }

  private void withJavac(Project project, Path result) throws IOException, BuildFailure {
    project.requireCode();
    project.noteGradle();
    List<Path> classPath = new ArrayList<>(List.of(source));
    for (Path jar : project.files(".jar")) {
      classPath.add(jar);
      if (!List.of(source, source.resolve("lib")).contains(jar.getParent())) {
        Folders.copyFile(jar, result.resolve("lib").resolve(jar.getFileName()));
      }
    }
    classPath.add(libraries.resolve("kubeless/params.jar"));
    Folders.copyAll(project.resources(), result);
    Folders.copyAll(Javac.compile(source, project.files(".java"), classPath), result);
  }

  private void withMaven(Project project, Path result)
      throws IOException, InterruptedException, BuildFailure {
    for (Path file : project.files(".java")) {
      Path path = source.relativize(file);
      if (!("/" + path).contains("/src/")) {
        Folders.copyFile(file, source.resolve(LOOSE).resolve(path));
      }
    }
    Maven maven = new Maven(source, forMaven, line -> line.replace(LOOSE, ""));
    // With every scope, as in Kubeless. The worker has the Event and the Context.
    maven.build(Maven.COPY_DEPENDENCIES, "-DexcludeGroupIds=io.kubeless");
    Path classes = maven.target().resolve("classes");
    if (Folders.find(classes, ".class").isEmpty()) {
      throw new BuildFailure("Maven compiled nothing; put the handler's .java beside pom.xml");
    }
    Folders.copyAll(classes, result);
    for (Path jar : Maven.dependenciesIn(maven.target())) {
      Folders.copyFile(jar, result.resolve("lib").resolve(jar.getFileName()));
    }
  }

  private static boolean usesVertx(Project project) throws IOException {
    for (Path file : project.files(".java")) {
      if (Files.readString(file, ISO_8859_1).contains("import io.vertx.")) {
        return project.files(".jar").isEmpty();
      }
    }
    return false;
  }
}

package hearth.build;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A folder with no pom.xml: sources, perhaps classes and jars, and resources. */
record Project(Path folder) {
  List<Path> files(String ending) throws IOException {
    List<Path> leftOut =
        List.of(src().resolve("test"), folder.resolve("target"), folder.resolve(".git"));
    return Folders.find(folder, ending).stream()
        .filter(file -> leftOut.stream().noneMatch(file::startsWith))
        .toList();
  }

  Path resources() {
    return src().resolve("main/resources");
  }

  /** Where a file that is not source belongs on the class path. */
  String placeOf(Path file) {
    return (file.startsWith(resources()) ? resources() : folder).relativize(file).toString();
  }

  /** Of Maven's layout. A build starts inside it if the source has nothing else. */
  private Path src() {
    return Files.isDirectory(folder.resolve("main/java")) ? folder : folder.resolve("src");
  }

  void noteGradle() throws IOException {
    if (!files("/build.gradle").isEmpty() || !files("/build.gradle.kts").isEmpty()) {
      System.out.println(
          "Gradle is not run, so its dependencies are left out; to have them, deploy the jar that"
              + " its Shadow plugin makes");
    }
  }

  void requireCode() throws IOException, BuildFailure {
    if (files(".java").isEmpty() && files(".class").isEmpty() && files(".jar").isEmpty()) {
      throw new BuildFailure("the source has no pom.xml, and no .java, .class or .jar file");
    }
  }
}

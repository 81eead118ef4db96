package hearth.build;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** Puts the artifacts that Fission and Kubeless no longer publish into a local repository. */
record Interfaces(Path libraries, Path repository) {
  private static final String FISSION = "fission-java-core";
  private static final List<String> FISSION_VERSIONS =
      List.of("0.0.1", "0.0.1-SNAPSHOT", "0.0.2", "0.0.2-SNAPSHOT");
  private static final Pattern NAMED_VERSION =
      Pattern.compile(FISSION + "</artifactId>\\s*<version>(\\d[\\w.-]*)</version>");
  private static final String KUBELESS_VERSION = "1.0-SNAPSHOT";

  /** {@code poms} is the text of the project's. */
  void install(CharSequence poms) throws IOException {
    Set<String> versions = new TreeSet<>(FISSION_VERSIONS);
    NAMED_VERSION.matcher(poms).results().forEach(match -> versions.add(match.group(1)));
    for (String version : versions) {
      install("fission", FISSION, version);
    }
    install("kubeless", "kubeless", KUBELESS_VERSION);
    install("kubeless", "params", KUBELESS_VERSION);
  }

  private void install(String platform, String artifact, String version) throws IOException {
    Path folder =
        Files.createDirectories(repository.resolve(Path.of("io", platform, artifact, version)));
    String name = artifact + "-" + version;
    Files.writeString(
        folder.resolve(name + ".pom"), text(artifact + ".pom").replace("@version@", version));
    Path jar = libraries.resolve(Path.of(platform, artifact + ".jar"));
    if (Files.exists(jar)) {
      Files.write(folder.resolve(name + ".jar"), Files.readAllBytes(jar));
    }
    // While this is fresh, Maven asks no remote repository for a newer snapshot.
    Files.writeString(folder.resolve("maven-metadata-local.xml"), text("snapshot.xml"));
  }

  private static String text(String resource) throws IOException {
    return new String(Resources.read(resource), UTF_8);
  }
}

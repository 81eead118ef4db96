package hearth.build;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.SortedMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.zip.ZipFile;

/** Makes one jar of a Maven project, with all that its functions need beside {@code offered}. */
record MavenJar(Maven maven, List<Path> offered) {
  private static final Pattern BY_PRODUCT =
      Pattern.compile("original-.*|.*-(sources|javadoc|tests)\\.jar");
  private static final int MAX_MISSING_SHOWN = 10;

  void write(Path result) throws IOException, InterruptedException, BuildFailure {
    maven.build();
    OwnClasses classes = OwnClasses.in(maven.folder());
    Path main = choose(candidates(classes));
    if (isComplete(main)) {
      Files.copy(main, result);
    } else {
      packWithDependencies(main, result);
    }
    requireAllNeeded(classes, result);
  }

  /** The jars that have a function, or all if none is seen, as when a library has it. */
  private List<Path> candidates(OwnClasses classes) throws IOException {
    List<Path> made = new ArrayList<>();
    List<Path> withFunction = new ArrayList<>();
    for (Path jar : Folders.find(maven.folder(), ".jar")) {
      if (jar.getParent().endsWith("target")
          && !BY_PRODUCT.matcher(jar.getFileName().toString()).matches()) {
        made.add(jar);
        if (!classes.functionsAmong(Jars.classesOf(jar)).isEmpty()) {
          withFunction.add(jar);
        }
      }
    }
    return withFunction.isEmpty() ? made : withFunction;
  }

  private Path choose(List<Path> candidates) throws IOException, BuildFailure {
    List<Path> complete = new ArrayList<>();
    for (Path jar : candidates) {
      if (isComplete(jar)) {
        complete.add(jar);
      }
    }
    List<Path> best = complete.isEmpty() ? candidates : complete;
    if (best.stream().map(Path::getParent).distinct().count() > 1) {
      throw new BuildFailure(
          ("it is unclear which of %s is the function; use maven-shade-plugin in its module alone,"
                  + " or set the Package's buildcmd to `build -pl MODULE -am`")
              .formatted(best.stream().map(maven.folder()::relativize).toList()));
    }
    return best.stream()
        .max(Comparator.comparingLong(jar -> jar.toFile().length()))
        .orElseThrow(() -> new BuildFailure("Maven made no jar; set packaging to jar"));
  }

  private void packWithDependencies(Path main, Path result)
      throws IOException, InterruptedException, BuildFailure {
    Path target = main.getParent();
    List<String> goals =
        new ArrayList<>(List.of(Maven.COPY_DEPENDENCIES, "-DincludeScope=runtime"));
    if (!target.equals(maven.target())) {
      // Maven finds one module's jar for another only in the run that packages it.
      goals.addAll(0, List.of("package", "-DskipTests"));
    }
    maven.run(goals.toArray(String[]::new));
    try (JarWriter jar = new JarWriter(result)) {
      jar.addEntriesOf(main);
      for (Path dependency : Maven.dependenciesIn(target)) {
        jar.addLibrary(dependency);
      }
    }
  }

  private void requireAllNeeded(OwnClasses classes, Path result) throws IOException, BuildFailure {
    Set<String> present = Jars.classesOf(result);
    for (Path jar : offered) {
      present.addAll(Jars.classesOf(jar));
    }
    SortedMap<String, String> missing = classes.asPackedIn(result).missingFrom(present);
    if (!missing.isEmpty()) {
      throw new BuildFailure(
          missing.entrySet().stream()
                  .limit(MAX_MISSING_SHOWN)
                  .map(it -> (it.getValue() + " needs " + it.getKey() + "\n").replace('/', '.'))
                  .collect(Collectors.joining())
              + "neither the jar nor hearth has these classes; in pom.xml, give their dependencies"
              + " the scope compile, not provided or system, and do not exclude them from the jar");
    }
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
}

package hearth.build;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;

/** Runs Maven on a project. {@code rename} puts a line of its output in the user's terms. */
record Maven(Path folder, List<String> arguments, UnaryOperator<String> rename) {
  /** Fills {@link #dependenciesIn}. */
  static final String COPY_DEPENDENCIES =
      "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

  /** Of the advice that ends a failed run, and would push the error out of view. */
  private static final String START_OF_ADVICE = "[ERROR] To see the full stack trace";

  /** Debian's Maven writes some even in batch mode. */
  private static final Pattern COLOUR = Pattern.compile("\\e\\[[\\d;]*m");

  private static final Pattern VERSION_REFUSED =
      Pattern.compile(
          "invalid (source|target) release|release version \\S+ not supported"
              + "|(Source|Target) option \\S+ is no longer supported");

  Path target() {
    return folder.resolve("target");
  }

  static List<Path> dependenciesIn(Path target) throws IOException {
    return Folders.find(target.resolve("dependency"), ".jar");
  }

  /** Runs the phase package, and then {@code more}. */
  void build(String... more) throws IOException, InterruptedException, BuildFailure {
    List<String> goals = new ArrayList<>();
    if (Folders.find(folder, "").stream().anyMatch(this::isEarlierOutput)) {
      goals.add("clean");
    }
    goals.add("package");
    goals.addAll(List.of(more));
    run(goals.toArray(String[]::new));
  }

  private boolean isEarlierOutput(Path file) {
    return ("/" + folder.relativize(file)).contains("/target/");
  }

  void run(String... goals) throws IOException, InterruptedException, BuildFailure {
    if (!isInstalled()) {
      throw new BuildFailure("mvn is missing; install Maven (Debian: apt install maven)");
    }
    List<String> command =
        new ArrayList<>(List.of("mvn", "--batch-mode", "--no-transfer-progress"));
    command.addAll(arguments);
    command.addAll(List.of(goals));
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().putIfAbsent("JAVA_HOME", System.getProperty("java.home"));
    Process maven = builder.redirectErrorStream(true).start();
    maven.getOutputStream().close();
    boolean isVersionRefused = false;
    try (BufferedReader output = maven.inputReader(UTF_8)) {
      boolean isAdvice = false;
      for (String line; (line = output.readLine()) != null; ) {
        isAdvice |= line.startsWith(START_OF_ADVICE);
        isVersionRefused |= VERSION_REFUSED.matcher(line).find();
        if (!isAdvice) {
          String plain = COLOUR.matcher(line).replaceAll("");
          System.out.println(rename.apply(plain.replace(folder + "/", "")));
        }
      }
    }
    if (maven.waitFor() != 0) {
      throw new BuildFailure("Maven failed" + (isVersionRefused ? adviceOnVersion() : ""));
    }
  }

  private static String adviceOnVersion() {
    return (", as this JDK cannot compile for the version in pom.xml; make that %d, or put another"
            + " JDK first on the server's PATH (on Kubernetes, in the Environment's images)")
        .formatted(Runtime.version().feature());
  }

  private static boolean isInstalled() {
    return Arrays.stream(System.getenv("PATH").split(":"))
        .anyMatch(folder -> Files.isExecutable(Path.of(folder, "mvn")));
  }
}

package hearth.build;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;

/** Compiles sources that have no pom.xml. */
final class Javac {
  /** The oldest that the worker runs on, since a builder's Java may be newer than the runtime's. */
  static final String RELEASE = "17";

  private static final Pattern PUBLIC_CLASS =
      Pattern.compile(
          "^public\\s+(?:\\w+\\s+)*?(?:class|record|enum|interface)\\s+([\\w$]+)",
          Pattern.MULTILINE);

  private static final Pattern ABSENT_PACKAGE = Pattern.compile("package \\S+ does not exist");

  private Javac() {}

  /** Returns a folder of classes. Messages name files from {@code root}. */
  static Path compile(Path root, List<Path> sources, List<Path> jars)
      throws IOException, BuildFailure {
    Path classes = Files.createTempDirectory("classes");
    if (sources.isEmpty()) {
      return classes;
    }
    ToolProvider javac =
        ToolProvider.findFirst("javac")
            .orElseThrow(
                () ->
                    new BuildFailure(
                        "javac is missing; install a JDK (Debian: apt install"
                            + " default-jdk-headless)"));
    List<Path> named = sources.size() == 1 ? List.of(namedForItsClass(sources.get(0))) : sources;
    List<String> arguments = new ArrayList<>();
    arguments.addAll(List.of("--release", RELEASE, "-encoding", "UTF-8", "-d", classes.toString()));
    // Joining strings through invokedynamic would slow the first request down.
    arguments.addAll(List.of("-g", "-parameters", "-proc:none", "-XDstringConcat=inline", "-cp"));
    arguments.add(jars.stream().map(Path::toString).collect(Collectors.joining(":")));
    named.forEach(file -> arguments.add(file.toString()));

    StringWriter messages = new StringWriter();
    PrintWriter output = new PrintWriter(messages);
    int status = javac.run(output, output, arguments.toArray(String[]::new));
    // A source that came alone has no name of the user's.
    Path shown = sources.get(0).equals(root) ? named.get(0).getFileName() : sources.get(0);
    System.out.print(
        messages
            .toString()
            .replace(named.get(0).toString(), shown.toString())
            .replace(root + "/", ""));
    if (status != 0) {
      boolean lacksLibrary = ABSENT_PACKAGE.matcher(messages.toString()).find();
      throw new BuildFailure(
          "the source does not compile"
              + (lacksLibrary ? "; list libraries in a pom.xml, or put their jars beside it" : ""));
    }
    return classes;
  }

  /** javac insists on that name, which a lone file need not have. */
  private static Path namedForItsClass(Path source) throws IOException {
    Matcher declared = PUBLIC_CLASS.matcher(Files.readString(source, ISO_8859_1));
    String name = source.getFileName().toString();
    if (declared.find()) {
      name = declared.group(1) + ".java";
    } else if (!name.endsWith(".java")) {
      name = "Function.java";
    }
    return Files.copy(source, Files.createTempDirectory("source").resolve(name));
  }
}

package hearth.worker.frames;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** An error whose message is the whole text of a FAILED frame. */
public final class Failure extends Exception {
  private static final long serialVersionUID = 1;
  private static final int MAX_SUMMARY = 1000;
  private static final int MAX_STACK = 64 * 1024;
  private static final List<String> MACHINERY =
      List.of(
          "hearth.worker.",
          "java.base/jdk.internal.reflect.",
          "jdk.internal.reflect.",
          "java.base/java.lang.reflect.",
          "java.base/java.util.concurrent.ThreadPoolExecutor",
          "java.base/java.lang.Thread.run");

  public Failure(String message) {
    super(message, null, false, false);
  }

  /** The error and its place in the code around the class {@code entry}, and then the stack. */
  public static Failure of(Throwable thrown, String entry) {
    if (thrown instanceof Failure failure) {
      return failure;
    }
    boolean isWrapper =
        thrown instanceof InvocationTargetException
            || thrown instanceof ExceptionInInitializerError;
    if (isWrapper && thrown.getCause() != null) {
      return of(thrown.getCause(), entry);
    }
    String summary = shorten(thrown.toString().lines().findFirst().orElse(""), MAX_SUMMARY);
    String firstLine = summary + place(thrown, entry) + advice(thrown);
    return new Failure(firstLine + "\n" + shorten(stack(thrown), MAX_STACK));
  }

  private static String advice(Throwable error) {
    if (error instanceof UnsupportedClassVersionError) {
      return "; compile it for Java " + Runtime.version().feature() + ", or run on a later Java";
    }
    // With another cause, the class is there and its initialiser has failed.
    if (error instanceof NoClassDefFoundError
        && error.getCause() instanceof ClassNotFoundException) {
      return "; put the library that has this class into the function's jar";
    }
    return "";
  }

  private static String place(Throwable error, String entry) {
    return Arrays.stream(error.getStackTrace())
        .filter(frame -> frame.getFileName() != null && frame.getModuleName() == null)
        .filter(frame -> ownerOf(frame.getClassName()).equals(ownerOf(entry)))
        .findFirst()
        .map(frame -> " (" + frame.getFileName() + ", line " + frame.getLineNumber() + ")")
        .orElse("");
  }

  /** The first two parts of its package, which tell a jar's own classes from its libraries'. */
  private static List<String> ownerOf(String className) {
    List<String> parts = List.of(className.split("\\."));
    return parts.subList(0, Math.min(2, parts.size() - 1));
  }

  private static String stack(Throwable error) {
    StringWriter text = new StringWriter();
    error.printStackTrace(new PrintWriter(text));
    return text.toString()
        .lines()
        .filter(line -> MACHINERY.stream().noneMatch(start -> line.startsWith("\tat " + start)))
        .collect(Collectors.joining("\n"));
  }

  private static String shorten(String text, int most) {
    return text.length() <= most ? text : text.substring(0, most) + " [...]";
  }
}

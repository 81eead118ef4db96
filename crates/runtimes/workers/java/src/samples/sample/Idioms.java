package sample;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * What the JVM links slowly the first time: lambdas, streams, and joining or formatting strings.
 */
final class Idioms {
  private Idioms() {}

  static String use(String text) {
    int length = text.length();
    String words =
        List.of("a", "b").stream()
            .filter(word -> !word.equals(text))
            .map(String::toUpperCase)
            .collect(Collectors.joining(", "));
    String greeting = "Hello, " + text;
    String count = length + " letters";
    String all = "Hello, " + text + "!";
    return String.format("%s %d", greeting + count, length) + all + words + Map.of(text, length);
  }
}

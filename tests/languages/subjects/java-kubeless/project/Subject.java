package io.kubeless;

import greeting.Greeting;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

public class Subject {
  private static final Pattern NAME = Pattern.compile("\"name\": (\".*\")");
  private static final Pattern NUMBER = Pattern.compile("\\d+");

  public String handle(Event event, Context context) throws Exception {
    return switch (event.EventType) {
      case "echo" -> event.Data;
      case "greet" -> "Grüße, " + event.Data + " ✓";
      case "json" -> sum(event.Data);
      case "method", "header", "query", "path" -> "";
      case "status" -> "teapot";
      case "throw" -> throw new IllegalStateException("thrown on purpose");
      case "hang" -> {
        Thread.sleep(3_600_000);
        yield "woken";
      }
      case "log" -> {
        System.out.println("out " + event.Data);
        System.err.println("err " + event.Data);
        yield "logged";
      }
      case "file" -> Files.readString(Path.of(event.Data));
      case "variable" -> System.getenv(event.Data);
      case "sibling" -> Sibling.text();
      case "dependency" -> Greeting.text();
      default -> throw new IllegalArgumentException(event.EventType);
    };
  }

  /** The JDK has no JSON parser. */
  private static String sum(String json) {
    String name = NAME.matcher(json).results().findFirst().orElseThrow().group(1);
    int sum = NUMBER.matcher(json).results().mapToInt(it -> Integer.parseInt(it.group())).sum();
    return "{\"name\": " + name + ", \"sum\": " + sum + "}";
  }
}

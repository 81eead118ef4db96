package hearth.build;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** The default build. Takes {@code LIBRARIES fission|kubeless [MAVEN'S ARGUMENTS]}. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Path libraries = Path.of(arguments[0]);
    List<String> forMaven = List.of(arguments).subList(2, arguments.length);
    Path source = Path.of(System.getenv("SRC_PKG")).toAbsolutePath();
    Path result = Path.of(System.getenv("DEPLOY_PKG")).toAbsolutePath();
    try {
      if (arguments[1].equals("kubeless")) {
        new KubelessBuild(libraries, source, forMaven).writeFolder(result);
      } else {
        new FissionBuild(libraries, source, forMaven).writeJar(result);
      }
    } catch (BuildFailure failure) {
      System.out.println(failure.getMessage());
      System.exit(1);
    }
  }
}

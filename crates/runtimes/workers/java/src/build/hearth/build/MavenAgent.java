package hearth.build;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Runs first in every Maven of a build, and so also in one that a user's own script starts. */
public final class MavenAgent {
  private static final Pattern VERSION_PROPERTY =
      Pattern.compile("<maven\\.compiler\\.(source|target)>");
  private static final Pattern OTHER_VERSION =
      Pattern.compile(
          "<(?:maven\\.compiler\\.release|release|source|target|java\\.version)>\\s*([\\d.]+)");

  /** A lock ends with its channel, so these are kept from the garbage collector. */
  private static final List<FileChannel> LOCKS = new ArrayList<>();

  private MavenAgent() {}

  public static void premain(String libraries) throws IOException {
    Path home = Path.of(System.getenv("HOME"));
    Path repository = Files.createDirectories(Path.of(System.getenv("CACHE_DIR"), "maven"));
    System.setProperty("user.home", home.toString());
    System.setProperty("java.io.tmpdir", System.getenv().getOrDefault("TMPDIR", "/tmp"));
    System.setProperty("maven.repo.local", repository.toString());

    StringBuilder poms = new StringBuilder();
    for (Path pom : Folders.find(Path.of(System.getenv("SRC_PKG")), "/pom.xml")) {
      poms.append(Files.readString(pom, ISO_8859_1));
    }
    Path root = Path.of("pom.xml");
    boolean inherits =
        Files.exists(root) && Files.readString(root, ISO_8859_1).contains("<parent>");
    if (!inherits && !VERSION_PROPERTY.matcher(poms).find()) {
      chooseVersion(poms);
    }
    // A Maven that another has started must not wait for that one.
    if (open(home.resolve(".maven.lock")).tryLock() != null) {
      awaitTurn(repository);
      new Interfaces(Path.of(libraries), repository).install(poms);
    }
  }

  /** Maven 3.8's compiler plugin knows no {@code release}, and asks for a version that is gone. */
  private static void chooseVersion(CharSequence poms) {
    Matcher named = OTHER_VERSION.matcher(poms);
    String version = named.find() ? named.group(1) : Javac.RELEASE;
    System.setProperty("maven.compiler.source", version);
    System.setProperty("maven.compiler.target", version);
  }

  /** Maven 3.8 corrupts a repository that two write to. The build's timeout bounds the wait. */
  private static void awaitTurn(Path repository) throws IOException {
    FileChannel lock = open(repository.resolveSibling("maven.lock"));
    if (lock.tryLock() == null) {
      System.out.println("waiting for another build to finish with Maven's repository");
      lock.lock();
    }
  }

  private static FileChannel open(Path file) throws IOException {
    FileChannel channel = FileChannel.open(file, CREATE, WRITE);
    LOCKS.add(channel);
    return channel;
  }
}

package hearth.worker;

import hearth.worker.fission.FissionConvention;
import hearth.worker.frames.Connection;
import hearth.worker.frames.MarkedOutput;
import hearth.worker.kubeless.KubelessConvention;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.file.Path;
import java.util.List;

/** Takes {@code LIBRARIES --fission|--kubeless}, and then {@code --warm} or {@code --rehearse}. */
public final class Main {
  private static final int FRAMES = 3;
  private static final int TICKETS = 4;

  private Main() {}

  /** It exits outright, since other threads must not keep the process alive. */
  public static void main(String[] arguments) {
    try {
      run(arguments);
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static void run(String[] arguments) throws Exception {
    if (Runtime.version().feature() > 17) {
      HeapKeeper.start();
    }
    List<String> options = List.of(arguments);
    Convention convention =
        options.contains("--kubeless") ? new KubelessConvention() : new FissionConvention();
    MarkedOutput.install(convention.idHeader());
    boolean onlyRehearses = options.contains("--rehearse");
    if (onlyRehearses || options.contains("--warm")) {
      Rehearsal.run(convention, Path.of(arguments[0]));
    }
    if (!onlyRehearses) {
      FileDescriptor socket = descriptor(FRAMES);
      FileInputStream tickets = new FileInputStream(descriptor(TICKETS));
      new Connection(new FileInputStream(socket), new FileOutputStream(socket), () -> take(tickets))
          .serve(order -> Order.parse(order).load(convention));
    }
  }

  private static boolean take(FileInputStream tickets) {
    try {
      return tickets.read() >= 0;
    } catch (IOException wouldBlock) {
      return false;
    }
  }

  private static FileDescriptor descriptor(int number) throws ReflectiveOperationException {
    FileDescriptor descriptor = new FileDescriptor();
    Field field = FileDescriptor.class.getDeclaredField("fd");
    field.setAccessible(true);
    field.setInt(descriptor, number);
    return descriptor;
  }
}

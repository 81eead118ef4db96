package hearth.worker.frames;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.ByteBuffer;

/** Marks what a request's thread prints with that request's id. */
public final class MarkedOutput extends FilterOutputStream {
  /** Not inherited: a pool's thread that one request has started also works for the others. */
  static final ThreadLocal<Exchange> CURRENT = new ThreadLocal<>();

  private static final byte[] NO_REQUEST = mark("");

  private final String idHeader;

  private MarkedOutput(FileDescriptor descriptor, String idHeader) {
    super(new BufferedOutputStream(new FileOutputStream(descriptor)));
    this.idHeader = idHeader;
  }

  public static void install(String idHeader) {
    System.setOut(new PrintStream(new MarkedOutput(FileDescriptor.out, idHeader), true, UTF_8));
    System.setErr(new PrintStream(new MarkedOutput(FileDescriptor.err, idHeader), true, UTF_8));
  }

  @Override
  public void write(int value) throws IOException {
    write(new byte[] {(byte) value}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    Exchange exchange = CURRENT.get();
    String id = exchange == null ? null : exchange.header(idHeader);
    if (id == null) {
      out.write(bytes, offset, length);
      return;
    }
    byte[] mark = mark(id);
    ByteBuffer marked = ByteBuffer.allocate(mark.length + length + NO_REQUEST.length);
    out.write(marked.put(mark).put(bytes, offset, length).put(NO_REQUEST).array());
  }

  private static byte[] mark(String id) {
    return ("\037hearth:" + id + "\036").getBytes(ISO_8859_1);
  }
}

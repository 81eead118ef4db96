package hearth.worker.frames;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** One message of the worker protocol. */
public record Frame(
    Kind kind, int id, boolean more, int status, int argument, int elapsed, byte[] payload) {
  static final int MAX_PAYLOAD = 1024 * 1024;
  static final byte[] EMPTY = {};

  private static final int HEADER = 20;
  private static final Kind[] KINDS = Kind.values();

  public static Frame of(Kind kind, int id, byte[] payload) {
    return new Frame(kind, id, false, 0, 0, 0, payload);
  }

  /** Returns null once the stream has ended. */
  public static Frame read(InputStream input) throws IOException {
    ByteBuffer header = ByteBuffer.allocate(HEADER).order(ByteOrder.LITTLE_ENDIAN);
    if (input.readNBytes(header.array(), 0, HEADER) < HEADER) {
      return null;
    }
    int length = header.getInt();
    int id = header.getInt();
    int kind = header.get();
    if (length < 0 || length > MAX_PAYLOAD || kind < 1 || kind > KINDS.length) {
      throw new IllegalStateException("a frame of kind " + kind + " with " + length + " bytes");
    }
    byte[] payload = new byte[length];
    if (input.readNBytes(payload, 0, length) < length) {
      return null;
    }
    boolean more = header.get() != 0;
    return new Frame(
        KINDS[kind - 1], id, more, header.getChar(), header.getInt(), header.getInt(), payload);
  }

  public byte[] encode() {
    return ByteBuffer.allocate(HEADER + payload.length)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putInt(payload.length)
        .putInt(id)
        .put((byte) (kind.ordinal() + 1))
        .put((byte) (more ? 1 : 0))
        .putChar((char) status)
        .putInt(argument)
        .putInt(elapsed)
        .put(payload)
        .array();
  }
}

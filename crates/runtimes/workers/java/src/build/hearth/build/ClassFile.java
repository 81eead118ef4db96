package hearth.build;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * What a compiled class needs in order to run. Names have slashes.
 *
 * @param parents its superclass and interfaces
 * @param needs those, and the classes whose members it uses. Annotations and constants need none
 */
record ClassFile(String name, boolean isAbstract, List<String> parents, List<String> needs) {
  /** Follows section 4 of the JVM's specification. */
  static ClassFile parse(byte[] content) throws IOException {
    DataInputStream input = new DataInputStream(new ByteArrayInputStream(content));
    input.skipNBytes(8);
    int count = input.readUnsignedShort();
    String[] texts = new String[count];
    int[] nameOfClass = new int[count];
    List<Integer> owners = new ArrayList<>();
    for (int at = 1; at < count; at++) {
      int tag = input.readUnsignedByte();
      switch (tag) {
        case 1 -> texts[at] = input.readUTF();
        case 7 -> nameOfClass[at] = input.readUnsignedShort();
        // A field or a method: its class, and then its name and type.
        case 9, 10, 11 -> owners.add(input.readInt() >>> 16);
        case 8, 16, 19, 20 -> input.skipNBytes(2);
        case 15 -> input.skipNBytes(3);
        case 3, 4, 12, 17, 18 -> input.skipNBytes(4);
        // A long or a double takes two places.
        case 5, 6 -> {
          input.skipNBytes(8);
          at++;
        }
        default -> throw new IOException("a class has a constant of the unknown kind " + tag);
      }
    }
    boolean isAbstract = Modifier.isAbstract(input.readUnsignedShort());
    String name = texts[nameOfClass[input.readUnsignedShort()]];
    List<String> parents = new ArrayList<>();
    parents.add(texts[nameOfClass[input.readUnsignedShort()]]);
    for (int left = input.readUnsignedShort(); left > 0; left--) {
      parents.add(texts[nameOfClass[input.readUnsignedShort()]]);
    }
    Stream<String> used =
        owners.stream().map(at -> texts[nameOfClass[at]]).filter(owner -> !owner.startsWith("["));
    List<String> needs = Stream.concat(parents.stream(), used).distinct().toList();
    return new ClassFile(name, isAbstract, parents, needs);
  }
}

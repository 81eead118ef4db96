package hearth.worker.fission;

import hearth.worker.loading.Bytes;
import java.util.Arrays;
import java.util.stream.Stream;
import org.springframework.asm.ClassReader;
import org.springframework.asm.ClassVisitor;
import org.springframework.asm.ClassWriter;
import org.springframework.asm.MethodVisitor;
import org.springframework.asm.Opcodes;
import org.springframework.asm.SpringAsmInfo;
import org.springframework.asm.Type;
import org.springframework.http.HttpMethod;

/**
 * Lets a class that was compiled against Spring 5, as Fission's examples are, run on Spring 6.
 * There signatures have HttpStatusCode in place of HttpStatus, and HttpMethod is no longer an enum.
 */
public final class Spring5Calls extends MethodVisitor {
  private static final String STATUS = "org/springframework/http/HttpStatus";
  private static final String METHOD = "org/springframework/http/HttpMethod";
  private static final String OLD_TYPE = "L" + STATUS + ";";
  private static final String NEW_TYPE = "L" + STATUS + "Code;";

  private Spring5Calls(MethodVisitor next) {
    super(SpringAsmInfo.ASM_VERSION, next);
  }

  static byte[] update(byte[] classFile) {
    if (!Bytes.hold(classFile, OLD_TYPE) && !Bytes.hold(classFile, METHOD)) {
      return classFile;
    }
    ClassReader reader = new ClassReader(classFile);
    ClassWriter writer = new ClassWriter(reader, 0);
    reader.accept(
        new ClassVisitor(SpringAsmInfo.ASM_VERSION, writer) {
          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] exceptions) {
            return new Spring5Calls(
                super.visitMethod(access, name, descriptor, signature, exceptions));
          }
        },
        0);
    return writer.toByteArray();
  }

  /** What a {@code switch} calls. */
  public static int ordinal(HttpMethod method) {
    return Arrays.asList(HttpMethod.values()).indexOf(method);
  }

  @Override
  public void visitMethodInsn(
      int opcode, String owner, String name, String descriptor, boolean isInterface) {
    if (owner.equals(METHOD) && name.equals("ordinal")) {
      String self = Type.getInternalName(Spring5Calls.class);
      super.visitMethodInsn(Opcodes.INVOKESTATIC, self, name, "(L" + METHOD + ";)I", false);
    } else if (hasChanged(owner, name, descriptor)) {
      super.visitMethodInsn(
          opcode, owner, name, descriptor.replace(OLD_TYPE, NEW_TYPE), isInterface);
      if (descriptor.endsWith(OLD_TYPE)) {
        super.visitTypeInsn(Opcodes.CHECKCAST, STATUS);
      }
    } else {
      super.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
    }
  }

  private static boolean hasChanged(String owner, String name, String descriptor) {
    if (!owner.startsWith("org/springframework/") || !descriptor.contains(OLD_TYPE)) {
      return false;
    }
    try {
      Class<?> type =
          Class.forName(owner.replace('/', '.'), false, Spring5Calls.class.getClassLoader());
      return descriptors(type, name).noneMatch(descriptor::equals);
    } catch (ClassNotFoundException | LinkageError notTheWorkers) {
      return false;
    }
  }

  private static Stream<String> descriptors(Class<?> type, String name) {
    return name.equals("<init>")
        ? Arrays.stream(type.getDeclaredConstructors()).map(Type::getConstructorDescriptor)
        : Arrays.stream(type.getMethods())
            .filter(method -> method.getName().equals(name))
            .map(Type::getMethodDescriptor);
  }
}

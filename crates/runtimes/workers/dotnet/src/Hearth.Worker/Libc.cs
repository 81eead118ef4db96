using System.Runtime.InteropServices;
using System.Text;

namespace Hearth.Worker;

/// <summary>The few calls that .NET has no API for.</summary>
internal static class Libc
{
    private const int SetDescriptorFlags = 2;
    private const int SetStatusFlags = 4;
    private const int CloseOnExec = 1;

    public static void HideFromChildren(int descriptor) => _ = fcntl(descriptor, SetDescriptorFlags, CloseOnExec);

    public static void MakeBlocking(int descriptor) => _ = fcntl(descriptor, SetStatusFlags, 0);

    public static bool TryReadByte(int descriptor) => read(descriptor, out _, 1) == 1;

    public static void SetVariable(string name, string value) => _ = setenv(CString(name), CString(value), 1);

    private static byte[] CString(string text) => Encoding.UTF8.GetBytes(text + '\0');

    [DllImport("libc")]
    private static extern int fcntl(int descriptor, int command, int argument);

    [DllImport("libc")]
    private static extern nint read(int descriptor, out byte buffer, nint count);

    [DllImport("libc")]
    private static extern int setenv(byte[] name, byte[] value, int overwrite);
}

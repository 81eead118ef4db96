using Microsoft.Win32.SafeHandles;

namespace Hearth.Worker;

/// <summary>The socket and the ticket pipe that a worker inherits.</summary>
internal static class Descriptors
{
    private const int Frames = 3;
    private const int Tickets = 4;

    public static Connection Connect()
    {
        Libc.HideFromChildren(Frames);
        Libc.HideFromChildren(Tickets);
        Libc.MakeBlocking(Frames);
        return new Connection(Open(FileAccess.Read), Open(FileAccess.Write));
    }

    public static bool TakeTicket() => Libc.TryReadByte(Tickets);

    private static FileStream Open(FileAccess access) =>
        new(new SafeFileHandle(Frames, ownsHandle: false), access, bufferSize: 0);
}

namespace Hearth.Worker;

/// <summary>How many more bytes of a response hearth will take.</summary>
internal sealed class Credit
{
    private const int Initial = 256 << 10;

    private readonly object _lock = new();
    private long _bytes = Initial;
    private TaskCompletionSource? _granted;

    public void Grant(int bytes)
    {
        lock (_lock)
        {
            _bytes += bytes;
            _granted?.SetResult();
            _granted = null;
        }
    }

    /// <summary>Waits for some credit, unless none is wanted, and takes what fits in a frame.</summary>
    public async ValueTask<int> Take(int wanted, CancellationToken cancellation)
    {
        while (true)
        {
            Task granted;
            lock (_lock)
            {
                if (_bytes > 0 || wanted == 0)
                {
                    var taken = (int)Math.Min(_bytes, Math.Min(wanted, Initial));
                    _bytes -= taken;
                    return taken;
                }
                granted = (_granted ??= new(TaskCreationOptions.RunContinuationsAsynchronously)).Task;
            }
            await granted.WaitAsync(cancellation);
        }
    }
}

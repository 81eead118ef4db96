using Fission.DotNet.Common;

public class MyFunction
{
    public object Execute(FissionContext context) => "hello " + ((FissionHttpContext)context).Headers["X-Name"];
}

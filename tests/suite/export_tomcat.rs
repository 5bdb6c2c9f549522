//! A real Tomcat 10 keeps the exported limits. Run with `CATALINA_HOME=/usr/share/tomcat10 cargo test -- --ignored`.

use crate::support::Sandbox;
use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

const THREADS: usize = 3;
const QUEUE: usize = 4;

const WEB_XML: &str = "<web-app>
  <servlet><servlet-name>jsp</servlet-name><servlet-class>org.apache.jasper.servlet.JspServlet</servlet-class></servlet>
  <servlet-mapping><servlet-name>jsp</servlet-name><url-pattern>*.jsp</url-pattern></servlet-mapping>
</web-app>";

/// Holds its thread while the file `hold` exists, and answers whether it started before that ended.
const PAGE: &str = r#"<% java.io.File hold = new java.io.File(System.getProperty("catalina.base"), "hold");
String state = hold.exists() ? "ran" : "waited";
while (hold.exists()) Thread.sleep(20); %><%= state %>"#;

struct Tomcat(Child);

impl Drop for Tomcat {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn send(port: u16) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(120)))?;
    stream.write_all(b"GET /work.jsp HTTP/1.0\r\n\r\n")?;
    Ok(stream)
}

/// Tomcat turns a request away by closing its connection.
fn outcome(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    match stream.read_to_string(&mut reply).map(|_| reply.split_once("\r\n\r\n")) {
        Ok(Some((_, body))) => body.trim().into(),
        Ok(None) => "rejected".into(),
        Err(why) if why.kind() == io::ErrorKind::ConnectionReset => "rejected".into(),
        Err(why) => panic!("{why}"),
    }
}

#[test]
#[ignore = "needs Tomcat 10 at CATALINA_HOME, and Java"]
fn real_tomcat_admits_the_exported_threads_and_queue() {
    let home = std::env::var("CATALINA_HOME").expect("CATALINA_HOME names Tomcat's folder");
    let sandbox = Sandbox::new();
    sandbox.write("limits.toml", format!("[servers.web]\nmax_threads = {THREADS}\ndefault_queue = {QUEUE}\n"));
    sandbox.json_args(&["export", "limits.toml", "--to", "tomcat", "--out", "exported"]);

    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr()).unwrap().port();
    let engine = r#"<Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine></Service>"#;
    let service = sandbox.read("exported/server.xml").replace("</Service>", engine);
    let service = service.replace(r#"port="8080""#, &format!(r#"address="127.0.0.1" port="{port}""#));
    assert!(service.contains("127.0.0.1"));
    sandbox.write("conf/server.xml", format!(r#"<Server port="-1">{service}</Server>"#));
    sandbox.write("conf/context.xml", r#"<Context><JarScanner scanClassPath="false"/></Context>"#);
    sandbox.write("webapps/ROOT/WEB-INF/web.xml", WEB_XML);
    sandbox.write("webapps/ROOT/work.jsp", PAGE);
    sandbox.write("temp/empty", "");
    let log = std::fs::File::create(sandbox.path("tomcat.log")).unwrap();
    let mut start = Command::new(format!("{home}/bin/catalina.sh"));
    start.arg("run").env("CATALINA_BASE", sandbox.path("")).stdout(Stdio::null()).stderr(log);
    let _tomcat = Tomcat(start.spawn().unwrap());

    let first = (0..1200).find_map(|_| send(port).inspect_err(|_| sleep(Duration::from_millis(100))).ok());
    assert_eq!(first.map(outcome).as_deref(), Some("waited"), "{}", sandbox.read("tomcat.log"));

    // Spaced, because a burst can overflow the queue before idle threads have taken from it.
    sandbox.write("hold", "");
    let spaced = (0..THREADS + QUEUE + 3).map(|_| {
        sleep(Duration::from_millis(300));
        send(port).unwrap()
    });
    let streams: Vec<TcpStream> = spaced.collect();
    sleep(Duration::from_secs(1));
    std::fs::remove_file(sandbox.path("hold")).unwrap();
    let outcomes: Vec<String> = streams.into_iter().map(outcome).collect();
    assert_eq!(outcomes, [&["ran"; THREADS][..], &["waited"; QUEUE], &["rejected"; 3]].concat());
}

use ort::{session::Session, value::TensorRef};

fn main() -> ort::Result<()> {
    let environment = ort::init().build()?;
    let path = std::env::args().nth(1).unwrap();
    let mut session = Session::builder(&environment)?.commit_from_file(path)?;
    let columns = [(2000..2016).collect(), vec![1_i64; 16], vec![0; 16]];
    let column = |at: usize| TensorRef::from_array_view(([1, 16], columns[at].as_slice()));
    let mut run = || -> ort::Result<Vec<f32>> {
        let outputs = session.run(ort::inputs![column(0)?, column(1)?, column(2)?])?;
        Ok(outputs[0].try_extract_tensor::<f32>()?.1[..16].to_vec())
    };
    let results = run()?;
    let start = std::time::Instant::now();
    for _ in 0..200 {
        run()?;
    }
    println!("{}", start.elapsed().as_secs_f64() / 200.0);
    results.iter().for_each(|number| println!("{number}"));
    Ok(())
}

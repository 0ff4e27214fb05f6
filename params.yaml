dataset: digits  # digits, APY, AWA1, AWA2, CUB, SUN, another folder in xlsa17's format, or custom
source: data/no-source.txt  # a local zip or folder; left like this, xlsa17 is downloaded
seed: 0  # decides every random draw
lambda1: 0.5  # weight of the dual propagation loss; 0 switches it off
lambda2: 0.5  # weight of the graph-kernel loss; 0 switches it off
shots: [1, 3]  # supports for each class in the few-shot scores
device: auto  # auto (a GPU if there is one), cpu, cuda or cuda:N

fetch:
  url: https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip  # the download of xlsa17
  features_file: res101.mat  # xlsa17: the file of features and labels
  splits_file: att_splits.mat  # xlsa17: the file of descriptions and splits
  held_classes: 0.2  # custom, with no split column: share of classes held out
  held_rows: 0.2  # the same, for the other classes' rows
  text_column: ''  # custom: the column of texts, if it is not called text; or a list, to read as one
  path_column: ''  # custom: the column of photos' paths, if it is not called path
  label_column: ''  # custom: the column with one label a row, if not called label
  labels_column: ''  # custom: the column with several labels, if not called labels
  id_column: ''  # custom: the column of ids, if it is not called id
  encoding: utf-8  # custom: the encoding of CSV and text files, such as cp1252
  image_encoder: google/siglip2-base-patch16-224  # custom: a Hugging Face model, model@revision or folder
  text_encoder: auto  # the same, for text; auto goes by the language of the training texts
  prompt: auto  # custom: a class's text, with NAME for its name; auto is "a photo of a NAME.", or for texts what suits the encoder
  inner_layers: true  # custom: also use three of the encoder's inner layers
  words: true  # custom: also use the texts' own words, which the model then holds
  precision: auto  # custom: float32, or auto for bfloat16 where native
  scheduler: ''  # custom: a Dask scheduler to encode on, as tcp://HOST:8786

words:
  url: https://conceptnet.s3.amazonaws.com/downloads/2019/numberbatch/numberbatch-en-19.08.txt.gz  # the download of Numberbatch
  source: data/no-source.txt  # a local copy (.txt or .txt.gz) to use in place of the download
  aliases: {}  # terms for names not found, as {tvmonitor: television}

space:
  whiten: true  # whiten by the within-class covariance; false only centres
  components: 384  # components kept after whitening; a shared space keeps all
  folds: 8  # folds, at most, for choosing from each list below
  shrinkage: [0.1, 0.3, 1.0, 3.0, 10.0]  # mean variances added before whitening
  scaling: [root, unit, standard]  # of descriptions: square root and unit length, unit length, z-score
  gamma: [0.35, 0.7, 1.4, 2.8]  # sharpness of the anchors' RBF kernel
  ridge: [0.01, 0.05, 0.25]  # noise of the anchors' regression
  pull: 0.3  # how far a seen prototype moves towards its left-out anchor
  prior: true  # in a shared space, start each anchor from its class's name
  vote: [0.1, 0.25, 0.6, 1.5]  # in a shared space, weights of the encoder's own cosine

reconstruct:
  regularisation: locality  # none, sparsity, or locality (sparsity weighted by distance)
  features: whitened  # whitened, or raw as in the SRG paper
  descriptions: attributes  # attributes, words (Numberbatch), or both
  lambdas: [0.003, 0.02, 0.1]  # strengths of the sparsity to choose from
  gammas: [0.1, 0.5]  # weights of the feature space to choose from
  folds: 3  # folds of seen classes for that choice
  rounds: 6  # rounds of the alternating solver
  candidates: 64  # nearest classes from which each may be built
  clusters: 12  # spectral clusters of the learned graph

srg:
  top_k: [5]  # top-k accuracies to report

graph:
  kind: attributes  # attributes, conceptnet, or srg (the graph that reconstruct learns)
  neighbours: 16  # edges kept for each class
  rescale: true  # stretch the weights to between 0.05 and 1
  threshold: 0.0  # crop edges lighter than this; 1 crops all

synthesizer:
  anchored: true  # generate a row's offset from its anchor, not the row itself
  steps: 120  # generator steps, at most; fewer on few rows
  width: 384  # hidden units of the generator and of the critic
  noise: 128  # noise inputs
  batch: 128  # rows a step
  critic_steps: 3  # critic steps for each generator step
  penalty: 10.0  # weight of the gradient penalty
  semantic_weight: 1.0  # weight of the semantic regression loss
  learning_rate: 0.006  # the critic's, falling to 0; the generator's is a quarter

dummies:
  count: 100  # dummies for each unseen class
  max_rows: 400000  # lowers count where there are very many classes
  centre: true  # move each class's dummies so that their mean is its anchor

train:
  steps: 50  # episodes at most; 0 leaves the network untrained
  check_every: 25  # steps between checks on validation
  early_stopping: true  # keep the last step within 0.5 of the best on validation
  ways: 32  # N: classes an episode, at most
  shots: 8  # K: single rows or dummies beside each class's prototype
  queries: 128  # queries an episode
  bag: 0  # rows averaged into a prototype; 0 is all but the queries
  dummies: true  # unseen classes join the episodes, through their dummies
  anchor_errors: true  # a fifth of the seen classes play unseen, with their anchors
  loss_power: 0.0  # 0 is cross-entropy; 1 is Eq. 14 as printed, with no log
  learning_rate: 0.0001  # Adam's, for the weight matrices
  gate_learning_rate: 0.1  # Adam's, for the gates; lowered under 70 seen classes
  weight_decay: 0.0005  # 0 switches it off
  neighbours: 8  # neighbours from which a node receives
  sampling: true  # sample graph neighbours in training; false takes the strongest
  aggregation: true  # the aggregate network
  class_attention: true  # attention from the class graph's weights
  instance_attention: true  # attention from the embeddings; with neither, a mean
  batch_norm: true  # batch norm in every layer
  widths: [32, 32]  # one for each hop of aggregation
  relation_kernel: true  # learn the edges; false keeps a Gaussian of the distance
  cosine_kernel: true  # the kernel's MLP corrects the cosine; false uses it alone
  bandwidth: 0.16  # the kernel's delta
  gcn: true  # graph convolution over the generated graph
  gcn_widths: [32, 32]  # one for each layer of convolution
  mu: 0.3  # how far labels propagate; 0 switches it off
  residual: true  # layers are gated corrections; false replaces the embedding
  hubs: true  # learn a bias and a gain for each anchor, to correct for hubs
  log_scores: true  # softmax over the log of the propagated labels, not the labels
  offset: true  # an offset against seen classes, chosen on validation
  rows: true  # try a softmax, a kernel regression and a discriminant on single rows
  switch_off: true  # leave the network out unless it clearly wins on validation
  losses: {}  # your own, as {entropy: {function: mine.entropy, weight: 0.1}}

evaluate:
  draws: 3  # draws of the few-shot supports, taught as by tgg add
